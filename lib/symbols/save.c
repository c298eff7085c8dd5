/* save.c - what a pack holds of each binary. docs/symbols.md lists the files. */
#include <inttypes.h>
#include <zlib.h>

#include "symbols/kallsyms.h"
#include "symbols/private.h"

/* Without a build id, a binary is told by its path and inode. Packs rely on these names. */
char *saved_path(const char *dir, const struct binary *binary, const char *suffix)
{
	if (build_id_is_known(&binary->build_id))
		return xasprintf("%s/%s.%s", dir, build_id_unpadded(&binary->build_id).hex, suffix);
	return xasprintf("%s/path-%08lx-%" PRIx64 "-%" PRIx64 ".%s", dir,
			 crc32_z(0, (const uint8_t *)binary->path, strlen(binary->path)),
			 binary->inode, binary->generation, suffix);
}

static bool save_elf(const struct binary *binary, const struct elf_file *file, const char *dir,
		     const char *suffix, struct error *err)
{
	if (!file)
		return true;

	AUTO_FREE char *path = saved_path(dir, binary, suffix);
	AUTO(output) *out = output_open(path, err);

	return out && elf_file_write_slim(file, out, err);
}

static bool save_kallsyms(const struct binary *binary, const char *dir, struct error *err)
{
	if (binary->image || !binary->symbols.symbols.len)
		return true;

	AUTO_FREE char *path = saved_path(dir, binary, "kallsyms");
	AUTO(output) *out = output_open(path, err);

	if (!out)
		return false;
	kallsyms_write(&binary->symbols, module_name(binary), out);
	return output_finish(out, err);
}

static bool save_copy(const char *source, const char *dir, struct error *err)
{
	AUTO(input) *in = source ? search_open_input(source) : NULL;

	if (!in)
		return true;

	AUTO_FREE char *path = xasprintf("%s/%s", dir, slice_basename(slice_of(source)).ptr);
	AUTO(output) *out = output_open(path, err);

	if (!out)
		return false;
	for (struct slice more; (more = input_peek(in, 1)).len; input_consume(in, more.len))
		output_add(out, more);
	return output_finish(out, err);
}

static bool save_replaced_mark(const struct binary *binary, const char *dir, struct error *err)
{
	AUTO_FREE char *path = saved_path(dir, binary, REPLACED_SUFFIX);
	AUTO(output) *out = output_open(path, err);

	return out && output_finish(out, err);
}

static bool save_binary(const struct binary *binary, const char *dir, struct error *err)
{
	if (binary->is_replaced)
		return save_replaced_mark(binary, dir, err);
	return save_elf(binary, binary->image, dir, "elf", err) &&
	       save_elf(binary, binary->debug, dir, "debug", err) &&
	       save_elf(binary, binary->shared, dir, "shared", err) &&
	       save_kallsyms(binary, dir, err) && save_copy(binary->perf_map.path, dir, err) &&
	       save_copy(binary->perf_map.times_path, dir, err) &&
	       save_copy(binary->jitdump.path, dir, err);
}

bool binaries_save(struct binaries *set, const char *dir, struct error *err)
{
	vec_for_each(&set->all, binary)
		if ((*binary)->is_used && !save_binary(*binary, dir, err))
			return false;
	return true;
}
