#include "base/file.h"
#include "recording/pack/pack.h"
#include "recording/pack/scratch.h"
#include "stream/sniff.h"

static bool read_pack(struct reading *reading, struct input *in, struct sink *sink,
		      struct error *err)
{
	SCOPED(scratch) scratch = { 0 };

	/* Settling first ends the threads that load symbols. */
	return reading_settle(reading, err) && scratch_init(&scratch, err) &&
	       pack_extract(in, scratch.path, sink, err) &&
	       reading_add_unpacked(reading, scratch.path, input_name(in), err);
}

bool pack_read_path(struct reading *reading, const char *path, struct sink *sink, struct error *err)
{
	if (file_is_directory(path))
		return reading_add_path(reading, path, err);

	AUTO(input) *in = input_open(path, err);

	if (!in)
		return false;
	if (sniff_input(in) == KIND_PACK)
		return read_pack(reading, in, sink, err);
	return reading_add_input(reading, TAKE(in), path, err);
}
