#include "collect/perf/go_programs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/install.h"
#include "base/number.h"
#include "symbols/elf_file.h"

/* A briefer one would be gone before a perf had attached to it. */
#define LASTING_CPU_NS (5 * NS_PER_MS)

void go_finder_fini(struct go_finder *finder)
{
	intern_fini(&finder->files);
}

static bool file_is_go(struct go_finder *finder, const char *path)
{
	struct elf_section section;
	struct stat info;

	if (stat(path, &info))
		return false;

	const uint64_t identity[] = { info.st_dev, info.st_ino };

	if (intern_find(&finder->files, KEY_OF(identity)) != INTERN_ABSENT)
		return false;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	AUTO(elf_file) *file = fd < 0 ? NULL : elf_file_from_fd(fd);

	if (file && (elf_file_find_section(file, ".go.buildinfo", &section) ||
		     elf_file_find_section(file, ".gopclntab", &section)))
		return true;
	intern_add(&finder->files, KEY_OF(identity));
	return false;
}

bool go_finder_look(struct go_finder *finder, struct session *session)
{
	SCOPED(pid_list) pids = { 0 };

	if (!finder->has_seen_command && session_follows_command(session)) {
		AUTO_FREE char *program = install_search_path(session->options->command[0]);

		finder->has_seen_command = true;
		return program && file_is_go(finder, program);
	}
	session_list_targets(session, &pids);
	vec_for_each(&pids, pid) {
		AUTO_FREE char *program = xasprintf("/proc/%d/exe", *pid);

		if (process_cpu_ns(*pid) >= LASTING_CPU_NS && file_is_go(finder, program))
			return true;
	}
	return false;
}
