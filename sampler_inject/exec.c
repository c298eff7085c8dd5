/*
 * The dynamic loader complains on stderr of a library in LD_PRELOAD that it cannot open. That would
 * be this one after chroot(), or a change to a user who may not read it. So each way of starting a
 * program first checks, and leaves the library out of the environment if need be. These functions
 * are called after vfork(), so they use only the stack.
 */
#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>

#include "guest/modules.h"
#include "guest/sample_layout.h"
#include "guest/system.h"
#include "sampler_inject/interpose.h"

#define PRELOAD_PREFIX "LD_PRELOAD="

INTERPOSES(execve)
INTERPOSES(execvpe)
INTERPOSES(posix_spawn)
INTERPOSES(posix_spawnp)

static bool is_within_reach(void)
{
	KEEP_ERRNO;
	struct module self;

	return !modules_find((uintptr_t)is_within_reach, &self) ||
	       syscall(SYS_faccessat, AT_FDCWD, self.name, R_OK) == 0;
}

static bool is_preload(const char *variable)
{
	return strncmp(variable, PRELOAD_PREFIX, strlen(PRELOAD_PREFIX)) == 0 &&
	       strstr(variable, SAMPLE_PRELOAD_NAME);
}

/* The room that copy_without_library() needs, or 0 if @environment will do as it is. */
static size_t copy_size(char *const *environment)
{
	size_t count = 0, text_size = 0;

	for (; environment && environment[count]; count++)
		if (is_preload(environment[count]))
			text_size += strlen(environment[count]) + 1;
	return text_size && !is_within_reach() ? (count + 1) * sizeof(char *) + text_size : 0;
}

/* Returns the end of the copy. */
static char *copy_other_libraries(char *to, const char *variable)
{
	const char *name = strstr(variable, SAMPLE_PRELOAD_NAME), *start = name;

	while (start > variable + strlen(PRELOAD_PREFIX) && !strchr(": ", start[-1]))
		start--;
	to = mempcpy(to, variable, (size_t)(start - variable));
	return stpcpy(to, name + strlen(SAMPLE_PRELOAD_NAME)) + 1;
}

static char *const *copy_without_library(char *const *environment, char **copy)
{
	size_t count = 0;
	char *text;

	while (environment[count])
		count++;
	text = mempcpy(copy, environment, (count + 1) * sizeof(char *));
	for (char **variable = copy; *variable; variable++) {
		if (is_preload(*variable)) {
			char *end = copy_other_libraries(text, *variable);

			*variable = text;
			text = end;
		}
	}
	return copy;
}

/* Valid until the calling function returns. */
#define USABLE(environment)                                                               \
	({                                                                                \
		size_t size_ = copy_size(environment);                                    \
		size_ ? copy_without_library(environment, alloca(size_)) : (environment); \
	})

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
	return NEXT(execve)(path, arguments, USABLE(environment));
}

EXPORTED int execvpe(const char *file, char *const arguments[], char *const environment[])
{
	return NEXT(execvpe)(file, arguments, USABLE(environment));
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
			 const posix_spawnattr_t *attributes, char *const arguments[],
			 char *const environment[])
{
	return NEXT(posix_spawn)(pid, path, actions, attributes, arguments, USABLE(environment));
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
			  const posix_spawnattr_t *attributes, char *const arguments[],
			  char *const environment[])
{
	return NEXT(posix_spawnp)(pid, file, actions, attributes, arguments, USABLE(environment));
}

/* Another library may stand in for these two, so they go on to it when there is nothing to change.
 */
INTERPOSES(execv)
INTERPOSES(execvp)

EXPORTED int execv(const char *path, char *const arguments[])
{
	return copy_size(environ) ? execve(path, arguments, environ) : NEXT(execv)(path, arguments);
}

EXPORTED int execvp(const char *file, char *const arguments[])
{
	return copy_size(environ) ? execvpe(file, arguments, environ)
				  : NEXT(execvp)(file, arguments);
}

static int exec_list(__typeof__(execv) *exec, const char *path, const char *first, va_list rest)
{
	size_t count = 1;
	va_list copy;

	va_copy(copy, rest);
	do
		count++;
	while (va_arg(copy, char *));
	va_end(copy);

	char *arguments[count];

	arguments[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		arguments[i] = va_arg(rest, char *);
	return exec(path, arguments);
}

EXPORTED int execl(const char *path, const char *first, ...)
{
	va_list rest;
	int result;

	va_start(rest, first);
	result = exec_list(execv, path, first, rest);
	va_end(rest);
	return result;
}

EXPORTED int execlp(const char *file, const char *first, ...)
{
	va_list rest;
	int result;

	va_start(rest, first);
	result = exec_list(execvp, file, first, rest);
	va_end(rest);
	return result;
}
