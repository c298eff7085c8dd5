/* file.h - whole files and directories. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/buf.h"
#include "base/error.h"

/* Appends the file's bytes as they are. Suits /proc and /sys. On failure errno says why. */
bool file_read(const char *path, struct buf *to);

/* read(), through signals. */
ssize_t file_read_some(int fd, char *to, size_t room);

/* If @fd is a pipe, asks for a larger buffer, so that its two ends switch less often. */
void file_widen_pipe(int fd);

/* Writes all of @bytes, through short writes and signals. On failure errno says why. */
bool file_write_all(int fd, struct slice bytes);

bool file_is_directory(const char *path);

/* One of the times in a struct stat. Any user can set those, so it is clamped to what fits. */
int64_t file_time_ns(struct timespec time);

/* $TMPDIR, or else /tmp. */
const char *file_temporary_directory(void);

/* A new private directory under $TMPDIR. The caller frees the path; NULL fills @err. */
char *file_make_scratch(struct error *err);

/* Removes @path and all below it, following no symbolic link. */
bool file_remove_tree(const char *path);
