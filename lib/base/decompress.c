#include "base/decompress.h"

#include <limits.h>
#include <stdint.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/mem.h"

/* Profiles shrink by up to a few hundred times. Far beyond that is a decompression bomb. */
#define MAX_RATIO 5000
#define FREE_ALLOWANCE ((uint64_t)1 << 30)

struct decompressor {
	ZSTD_DCtx *zstd; /* NULL for gzip */
	z_stream gzip;
	bool inside_frame;
	const char *damage;
	uint64_t bytes_in, bytes_out;
};

static bool is_zstd(struct slice head)
{
	/* pzstd starts with a skippable frame, whose first byte is 0x50 to 0x5f. */
	return slice_starts_with(head, SLICE("\x28\xb5\x2f\xfd")) ||
	       (head.len >= 4 && (head.ptr[0] & 0xf0) == 0x50 &&
		slice_starts_with(slice_skip(head, 1), SLICE("\x2a\x4d\x18")));
}

struct decompressor *decompressor_new(struct slice head)
{
	bool is_gzip = slice_starts_with(head, SLICE("\x1f\x8b\x08"));

	if (!is_gzip && !is_zstd(head))
		return NULL;

	struct decompressor *dec = xcalloc(1, sizeof(*dec));

	if (!is_gzip)
		dec->zstd = ZSTD_createDCtx();
	if (is_gzip ? inflateInit2(&dec->gzip, 16 + MAX_WBITS) != Z_OK : !dec->zstd)
		dec->damage = "there is no memory to decompress it";
	return dec;
}

void decompressor_free(struct decompressor *dec)
{
	if (!dec)
		return;
	ZSTD_freeDCtx(dec->zstd);
	inflateEnd(&dec->gzip);
	free(dec);
}

static size_t run_zstd(struct decompressor *dec, struct slice *from, void *to, size_t room)
{
	ZSTD_inBuffer in = { from->ptr, from->len, 0 };
	ZSTD_outBuffer out = { to, room, 0 };
	size_t status = ZSTD_decompressStream(dec->zstd, &out, &in);

	if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
		dec->damage =
			"its zstd window is over 128 MiB; pipe it in from `zstd -d --long=31`";
	else if (ZSTD_isError(status))
		dec->damage = "the zstd data is damaged";
	if (in.pos || out.pos)
		dec->inside_frame = status != 0;
	*from = slice_skip(*from, in.pos);
	return out.pos;
}

static size_t run_gzip(struct decompressor *dec, struct slice *from, void *to, size_t room)
{
	z_stream *gzip = &dec->gzip;

	/* gzip ignores the zeros that a block device or tape leaves after a member. */
	while (!dec->inside_frame && from->len && !from->ptr[0])
		*from = slice_skip(*from, 1);
	if (!dec->inside_frame && !from->len)
		return 0;

	gzip->next_in = (const Bytef *)from->ptr;
	gzip->avail_in = (uInt)MIN(from->len, UINT_MAX);
	gzip->next_out = to;
	gzip->avail_out = (uInt)MIN(room, UINT_MAX);

	int status = inflate(gzip, Z_NO_FLUSH);
	size_t made = (size_t)(gzip->next_out - (Bytef *)to);

	*from = slice_between((const char *)gzip->next_in, slice_end(*from));
	dec->inside_frame = status != Z_STREAM_END;
	if (status == Z_STREAM_END)
		inflateReset(gzip);
	else if (status != Z_OK && status != Z_BUF_ERROR)
		dec->damage = "the gzip data is damaged";
	return made;
}

size_t decompressor_run(struct decompressor *dec, struct slice *from, char *to, size_t room)
{
	size_t made = 0;

	while (!dec->damage) {
		size_t offered = from->len;

		made = dec->zstd ? run_zstd(dec, from, to, room) : run_gzip(dec, from, to, room);
		dec->bytes_in += offered - from->len;
		if (made || !from->len)
			break;
	}
	dec->bytes_out += made;
	if (dec->bytes_out > FREE_ALLOWANCE + dec->bytes_in * MAX_RATIO)
		dec->damage =
			"it expands more than 5000 times; if that is right, pipe it in unpacked";
	return made;
}

const char *decompressor_damage(const struct decompressor *dec, bool at_end)
{
	if (!dec->damage && at_end && dec->inside_frame)
		return "the compressed data is cut short";
	return dec->damage;
}
