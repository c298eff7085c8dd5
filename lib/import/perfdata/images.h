/*
 * images.h - what the mappings of a recording are mappings of, and the binaries that name them.
 *
 * An image becomes a binary only when a sample falls into it. Most never do, and in a pipe the
 * build id of a file comes after its mapping.
 */
#pragma once

#include "import/perfdata/header.h"
#include "import/perfdata/space.h"
#include "symbols/binary.h"

struct image {
	struct binary_id id;
	uint32_t number; /* 0, 1, 2 ... for side tables */
	struct binary *binary;
	bool is_function; /* one that the kernel made, such as BPF; the path is its name */
};

/* Set the first two, which are borrowed, and zero the rest. */
struct images {
	const struct perf_header *header;
	struct binaries *binaries;
	struct intern keys;
	VEC(struct image *) list;
	VEC(struct listed_file) listed; /* by the numbers of the header's paths */
};

void images_fini(struct images *images);

/* What the mmap record @rec maps, in a process and in the kernel. */
struct mapping images_map_user(struct images *images, const struct perf_record *rec);
struct mapping images_map_kernel(struct images *images, const struct perf_mmap *map);

struct mapping images_map_ksymbol(struct images *images, const struct perf_ksymbol *symbol);

/* Starts to load, on other threads, the binaries that the header says were sampled. */
void images_prefetch(struct images *images);

/* NULL if @image is a function. */
struct binary *images_binary(struct images *images, struct image *image);

/* A note for each binary whose build id may not be that of all its samples. */
void images_report(const struct images *images, struct sink *sink);
