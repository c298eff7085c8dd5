/*
 * samples.h - the in-process sampler's files (guest/sample_layout.h), as sample records.
 *
 * The samples of a process come together, but are in the order of time only within one file.
 */
#pragma once

#include "base/input.h"
#include "base/mem.h"
#include "symbols/binary.h"

/* Its value is "clock", or "timer" for a process that was sampled at the kernel's ticks alone. */
#define LABEL_SAMPLER "sampler"

struct sampler_options {
	bool show_interpreter; /* keep CPython's C frames beside the Python ones */
	bool show_plumbing;    /* see import/guest/plumbing.h */
};

/* A stretch of a thread's life whose CPU time is in the sampler's records. */
struct sampled_interval {
	uint32_t pid, tid;
	int64_t start_ns, end_ns;
	bool is_user_only; /* but for its time in the kernel */
};

struct sampled_intervals {
	VEC(struct sampled_interval) list;
};

/*
 * Reads each file in @recording's sampler/ folder, which need not exist. One that cannot be read is
 * a loss. Unless @search names a saved_dir, the recording's symbols/ folder is searched first.
 */
void sampler_read_recording(const char *recording, const struct sampler_options *options,
			    const struct binary_search *search, struct sink *sink,
			    struct sampled_intervals *intervals);

/* The same for the bytes of one file. */
void sampler_read_input(struct input *in, const struct sampler_options *options,
			struct binaries *binaries, struct sink *sink,
			struct sampled_intervals *intervals);

/* The time of the last sample in one file, or 0. */
int64_t sampler_last_time_ns(const char *path);

/* Saves into @to_dir what it takes to name the stacks in @recording: see binaries_save(). */
bool sampler_save_binaries(const char *recording, const struct binary_search *search,
			   const char *to_dir, struct error *err);
