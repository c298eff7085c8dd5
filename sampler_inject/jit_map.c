#include "sampler_inject/jit_map.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "guest/jit_layout.h"

bool jit_map_is_written;

static bool is_held_by_perfrec(const char *folder)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return false;

	bool is_held = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;

	close(fd);
	return is_held;
}

int jit_map_create(char path[PATH_MAX])
{
	const char *folder = secure_getenv(JIT_FOLDER_VARIABLE);

	if (!folder || !is_held_by_perfrec(folder) ||
	    snprintf(path, PATH_MAX, "%s/" JIT_MAP_NAME, folder, getpid()) >= PATH_MAX)
		return -1;
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
}
