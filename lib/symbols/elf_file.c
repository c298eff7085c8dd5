#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <pthread.h>
#include <sys/mman.h>
#include <zstd.h>

#define XZ_MAX_SIZE ((size_t)512 << 20)
#define XZ_MAX_MEMORY ((size_t)128 << 20)
#define XZ_STEP ((size_t)256 << 10)

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, from glibc 2.37 */
#define MOST_EXPANSION 1032  /* that deflate is capable of */

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static void need_libelf(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_libelf);
}

/*
 * `objcopy --only-keep-debug` keeps the segments' addresses but not their offsets. A linker puts
 * each at the first offset that agrees with its address modulo its alignment, which can be redone
 * up to the first writable segment, whose size on disk is lost.
 */
static void restore_offset(GElf_Phdr *segment, uint64_t *next_off)
{
	uint64_t mask = segment->p_align ? segment->p_align - 1 : 0;

	segment->p_offset = *next_off + ((segment->p_vaddr - *next_off) & mask);
	segment->p_filesz = segment->p_memsz;
	*next_off = segment->p_offset + segment->p_memsz;
}

static bool has_lost_code(const struct elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			return !(segment.p_flags & PF_W) && segment.p_filesz < segment.p_memsz;
	return false;
}

static void read_segments(struct elf_file *file)
{
	bool is_debug_only = has_lost_code(file);
	uint64_t next_off = 0;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (is_debug_only && segment.p_flags & PF_W)
			break;
		if (is_debug_only)
			restore_offset(&segment, &next_off);
		vec_push(&file->segments, (struct elf_segment){ segment.p_offset, segment.p_filesz,
								segment.p_vaddr });
	}
}

static struct elf_file *read_headers(struct elf_file *file)
{
	const void *id;

	if (elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header)) {
		elf_file_free(file);
		return NULL;
	}

	ssize_t id_len = dwelf_elf_gnu_build_id(file->elf, &id);

	if (id_len > 0)
		file->build_id = build_id_from_bytes((struct slice){ id, (size_t)id_len });
	read_segments(file);
	return file;
}

struct elf_file *elf_file_from_fd(int fd)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));

	need_libelf();
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	/* A system-wide recording can touch more binaries than a process may hold open. */
	if (file->elf && (elf_cntl(file->elf, ELF_C_FDDONE) || !elf_rawfile(file->elf, NULL)))
		elf_end(TAKE(file->elf));
	return read_headers(file);
}

struct elf_file *elf_file_from_memory(struct buf *bytes)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));

	need_libelf();
	file->bytes = *bytes;
	*bytes = (struct buf){ 0 };
	file->elf = elf_memory(file->bytes.ptr, file->bytes.len);
	return read_headers(file);
}

struct elf_file *elf_file_from_xz(struct slice packed)
{
	lzma_stream xz = { .next_in = (const uint8_t *)packed.ptr, .avail_in = packed.len };
	lzma_ret state = lzma_stream_decoder(&xz, XZ_MAX_MEMORY, 0);
	SCOPED(buf) bytes = { 0 };

	while (state == LZMA_OK && bytes.len < XZ_MAX_SIZE) {
		xz.next_out = (uint8_t *)buf_reserve(&bytes, XZ_STEP);
		xz.avail_out = XZ_STEP;
		state = lzma_code(&xz, LZMA_FINISH);
		bytes.len += XZ_STEP - xz.avail_out;
	}
	lzma_end(&xz);
	return state == LZMA_STREAM_END ? elf_file_from_memory(&bytes) : NULL;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	vec_fini(&file->segments);
	buf_fini(&file->bytes);
	arena_fini(&file->decompressed);
	free(file);
}

void elf_file_release_pages(const struct elf_file *file)
{
	size_t size;
	char *mapping = file && !file->bytes.ptr ? elf_rawfile(file->elf, &size) : NULL;

	if (mapping)
		madvise(mapping, size, MADV_DONTNEED);
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
	size_t names;

	section->scn = elf_nextscn(file->elf, section->scn);
	if (!section->scn || !gelf_getshdr(section->scn, &section->header) ||
	    elf_getshdrstrndx(file->elf, &names))
		return false;
	section->name = elf_strptr(file->elf, names, section->header.sh_name) ?: "";
	return true;
}

/* GNU's older compression renames ".debug_info" to ".zdebug_info". */
static bool is_called(const struct elf_section *section, const char *name)
{
	return !strcmp(section->name, name) ||
	       (!strncmp(section->name, ".z", 2) && !strcmp(section->name + 2, name + 1));
}

bool elf_file_find_section(const struct elf_file *file, const char *name,
			   struct elf_section *section)
{
	for (section->scn = NULL; elf_file_next_section(file, section);)
		if (section->header.sh_type != SHT_NOBITS && is_called(section, name))
			return true;
	return false;
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
	struct elf_section section;

	return file && elf_file_find_section(file, name, &section);
}

struct slice elf_section_bytes(Elf_Scn *scn)
{
	Elf_Data *data = elf_rawdata(scn, NULL);

	return data && data->d_buf ? (struct slice){ data->d_buf, data->d_size } : SLICE("");
}

static bool decompress(const GElf_Chdr *header, struct slice packed, void *to)
{
	if (header->ch_type == COMPRESSED_BY_ZSTD)
		return ZSTD_decompress(to, header->ch_size, packed.ptr, packed.len) ==
		       header->ch_size;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = inflater && header->ch_type == ELFCOMPRESS_ZLIB &&
			libdeflate_zlib_decompress(inflater, packed.ptr, packed.len, to,
						   header->ch_size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return is_whole;
}

static void decompress_section(struct elf_file *file, struct elf_section *section)
{
	Elf_Data *views[] = { elf_getdata(section->scn, NULL), elf_rawdata(section->scn, NULL) };
	size_t header_size = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	struct slice bytes = elf_section_bytes(section->scn);
	GElf_Chdr header;

	if (!views[0] || bytes.len < header_size || !gelf_getchdr(section->scn, &header) ||
	    header.ch_size / MOST_EXPANSION > bytes.len)
		return;

	void *plain = arena_alloc(&file->decompressed, header.ch_size);

	if (!decompress(&header, slice_skip(bytes, header_size), plain))
		return;
	for (size_t i = 0; i < ARRAY_LEN(views); i++) {
		views[i]->d_buf = plain;
		views[i]->d_size = header.ch_size;
		views[i]->d_type = ELF_T_BYTE;
	}
	section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	section->header.sh_size = header.ch_size;
	gelf_update_shdr(section->scn, &section->header);
}

/* libelf would do it with zlib, which takes three times as long, and knows zstd only from 0.189. */
void elf_file_decompress(struct elf_file *file)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
		if (section.header.sh_flags & SHF_COMPRESSED &&
		    section.header.sh_type == SHT_PROGBITS)
			decompress_section(file, &section);
}

bool elf_file_is_cut(const struct elf_file *file)
{
	return file->header.e_shoff && !elf_nextscn(file->elf, NULL);
}

bool elf_file_vaddr(const struct elf_file *file, uint64_t file_off, uint64_t *vaddr)
{
	vec_for_each(&file->segments, segment) {
		if (file_off - segment->file_off < segment->size) {
			*vaddr = file_off - segment->file_off + segment->vaddr;
			return true;
		}
	}
	return false;
}
