#include "base/compress.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define STEP_SIZE ((size_t)128 << 10)
#define GZIP_LEVEL 3 /* the last of zlib's fast ones */
#define GZIP_MEMORY_LEVEL 8

struct compressor {
	struct output *out;
	ZSTD_CCtx *zstd; /* NULL for gzip */
	z_stream gzip;
	bool has_failed;
};

struct compressor *compressor_new(enum compression kind, struct output *out)
{
	struct compressor *comp = xcalloc(1, sizeof(*comp));

	comp->out = out;
	if (kind == COMPRESSION_ZSTD) {
		comp->zstd = ZSTD_createCCtx();
		comp->has_failed =
			!comp->zstd ||
			ZSTD_isError(ZSTD_CCtx_setParameter(comp->zstd, ZSTD_c_checksumFlag, 1));
	} else {
		comp->has_failed = deflateInit2(&comp->gzip, GZIP_LEVEL, Z_DEFLATED, 16 + MAX_WBITS,
						GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK;
	}
	return comp;
}

void compressor_free(struct compressor *comp)
{
	if (!comp)
		return;
	ZSTD_freeCCtx(comp->zstd);
	deflateEnd(&comp->gzip);
	free(comp);
}

/* Each takes bytes off @from, and returns whether the end of the data has been written. */
static bool step_zstd(struct compressor *comp, struct slice *from, bool is_last)
{
	ZSTD_inBuffer in = { from->ptr, from->len, 0 };
	ZSTD_outBuffer out = { buf_reserve(&comp->out->buf, STEP_SIZE), STEP_SIZE, 0 };
	size_t left =
		ZSTD_compressStream2(comp->zstd, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_continue);

	comp->has_failed = ZSTD_isError(left);
	comp->out->buf.len += out.pos;
	*from = slice_skip(*from, in.pos);
	return is_last && !left;
}

static bool step_gzip(struct compressor *comp, struct slice *from, bool is_last)
{
	z_stream *gzip = &comp->gzip;

	gzip->next_in = (const Bytef *)from->ptr;
	gzip->avail_in = (uInt)MIN(from->len, STEP_SIZE);
	gzip->next_out = (Bytef *)buf_reserve(&comp->out->buf, STEP_SIZE);
	gzip->avail_out = STEP_SIZE;

	int status = deflate(gzip, is_last ? Z_FINISH : Z_NO_FLUSH);

	comp->has_failed = status == Z_STREAM_ERROR;
	comp->out->buf.len += STEP_SIZE - gzip->avail_out;
	*from = slice_between((const char *)gzip->next_in, slice_end(*from));
	return status == Z_STREAM_END;
}

static void run(struct compressor *comp, struct slice bytes, bool is_last)
{
	for (bool has_ended = false; !comp->has_failed && !has_ended && (is_last || bytes.len);) {
		has_ended = (comp->zstd ? step_zstd : step_gzip)(comp, &bytes, is_last);
		output_drain(comp->out);
	}
}

void compressor_add(struct compressor *comp, struct slice bytes)
{
	run(comp, bytes, false);
}

bool compressor_finish(struct compressor *comp, struct error *err)
{
	run(comp, SLICE(""), true);
	if (comp->has_failed)
		return error_set(err, "there is no memory to compress");
	return output_finish(comp->out, err);
}
