#include "sampler_inject/process.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "guest/cpython.h"
#include "guest/system.h"
#include "guest/text.h"
#include "sampler_inject/jit_map.h"
#include "sampler_inject/recorder.h"
#include "sampler_inject/signals.h"
#include "sampler_inject/thread.h"
#include "sampler_inject/timers.h"

/* The sampler maps 13 MiB, and 1 MiB for each thread. Under a lower limit that could be missed. */
#define LEAST_MEMORY_LIMIT (2048 * (rlim_t)MIB)

/* The loader leaves each of these NULL unless the program has it. */
#define MAY_EXIST(name) extern const char(name)[] __attribute__((weak, visibility("default")))
MAY_EXIST(Py_GetVersion);
MAY_EXIST(__sanitizer_set_report_path);
MAY_EXIST(__asan_init);
MAY_EXIST(__tsan_init);
MAY_EXIST(__msan_init);
MAY_EXIST(_cgo_topofstack);
MAY_EXIST(JLI_PreprocessArg);
MAY_EXIST(node_module_register);

struct sample_settings settings;
uint64_t tick_ns;

static char folder[PATH_MAX];
static atomic_bool is_sampled;
static pid_t own_pid;

bool process_is_sampled(void)
{
	return atomic_load(&is_sampled);
}

bool process_is_sampled_here(void)
{
	return process_is_sampled() && getpid() == own_pid;
}

bool process_is_python(void)
{
	return Py_GetVersion != NULL;
}

bool process_is_virtual_machine(void)
{
	return JLI_PreprocessArg || node_module_register;
}

bool process_leaves_generated_code(void)
{
	return (settings.flags & SETTING_PERF_RUNS) && !process_is_python() && !jit_map_is_written;
}

void process_path(const char *name, char *path, size_t size)
{
	path[0] = '\0';
	text_append(path, size, folder);
	text_append(path, size, "/");
	text_append(path, size, name);
}

/* Reads the settings into @to if it is not NULL. False if perfrec has let go of them. */
static bool consult_perfrec(struct sample_settings *to)
{
	char path[PATH_MAX];
	bool is_held;
	int fd;

	process_path(SAMPLE_SETTINGS_NAME, path, sizeof(path));
	fd = system_open(path, O_RDONLY);
	if (fd < 0)
		return !to && errno == EMFILE;
	is_held = (syscall(SYS_flock, fd, LOCK_SH | LOCK_NB) != 0) &&
		  (!to || (system_read(fd, to, sizeof(*to)) == sizeof(*to) &&
			   to->version == SAMPLE_VERSION));
	system_close(fd);
	return is_held;
}

bool process_is_wanted(void)
{
	return consult_perfrec(NULL);
}

/* In another namespace our pids are not perf's, and the two would count the same time. */
bool process_may_record(void)
{
	struct stat namespace;

	if (!(settings.flags & SETTING_PERF_RUNS) ||
	    (syscall(SYS_stat, "/proc/self/ns/pid", &namespace) == 0 &&
	     namespace.st_ino == settings.pid_namespace))
		return true;
	process_yield(OBSTACLE_PID_NAMESPACE);
	return false;
}

void process_stop(void)
{
	if (!atomic_exchange(&is_sampled, false))
		return;
	threads_stop_all();
	signals_release();
	recorder_stop();
}

void process_yield(enum sample_obstacle obstacle)
{
	KEEP_ERRNO;

	process_stop();
	recorder_note(obstacle);
}

/* A filter that is newer than perfrec's may kill the process for a system call of ours. */
static bool has_new_seccomp_filter(void)
{
	static const char key[] = "\nSeccomp_filters:";
	char status[8192] = "";
	const char *line;
	int fd;

	if (prctl(PR_GET_SECCOMP) <= 0)
		return false;
	fd = system_open("/proc/self/status", O_RDONLY);
	if (fd < 0)
		return true;
	line = system_read(fd, status, sizeof(status) - 1) > 0 ? strstr(status, key) : NULL;
	system_close(fd);
	return (line ? strtoull(line + strlen(key), NULL, 10) : 1) > settings.seccomp_filters;
}

/* Go uses the signal itself. Without cgo it links no library, and sets its handlers directly. */
static bool is_go(void)
{
	const ElfW(Dyn) *entry = _r_debug.r_map->l_ld;

	while (entry && entry->d_tag != DT_NULL && entry->d_tag != DT_NEEDED)
		entry++;
	return _cgo_topofstack || !entry || entry->d_tag == DT_NULL;
}

/* These keep their own account of signals and stacks. */
static bool has_sanitizer(void)
{
	return __sanitizer_set_report_path || __asan_init || __tsan_init || __msan_init ||
	       strstr(getenv("LD_PRELOAD") ?: "", "vgpreload_");
}

bool process_may_map(void)
{
	struct rlimit space, data;

	if (getrlimit(RLIMIT_AS, &space) || getrlimit(RLIMIT_DATA, &data) ||
	    (space.rlim_cur >= LEAST_MEMORY_LIMIT && data.rlim_cur >= LEAST_MEMORY_LIMIT))
		return true;
	process_yield(OBSTACLE_MEMORY_LIMIT);
	recorder_release();
	return false;
}

static bool is_for_perf(void)
{
	return (settings.flags & SETTING_PERF_RUNS) && (settings.flags & SETTING_PYTHON_ONLY) &&
	       !process_is_python();
}

/* Timers and the mappings of events and files are not inherited. */
static void start_in_child(void)
{
	KEEP_ERRNO;

	own_pid = getpid();
	recorder_forget_parent();
	if (process_is_sampled())
		threads_start_in_child();
}

static void start(void)
{
	text_append(folder, sizeof(folder), secure_getenv(SAMPLE_FOLDER_VARIABLE) ?: "");
	if (!folder[0] || !consult_perfrec(&settings) || is_for_perf() || has_new_seccomp_filter())
		return;
	own_pid = getpid();
	if (has_sanitizer() || is_go()) {
		/* perf's stacks are as good, and there is nothing to explain. */
		if (!(settings.flags & SETTING_PERF_RUNS))
			recorder_note(has_sanitizer() ? OBSTACLE_SANITIZER : OBSTACLE_GO);
		return;
	}
	if (!process_may_map())
		return;
	tick_ns = timers_tick_ns();
	if (process_is_python() && cpython_init())
		recorder_note(OBSTACLE_UNKNOWN_PYTHON);
	if (pthread_atfork(NULL, NULL, start_in_child) != 0 || !threads_init())
		return;
	atomic_store(&is_sampled, true);
	signals_claim();
	if (process_is_sampled())
		thread_start(process_is_python());
}

__attribute__((constructor)) void process_start(void)
{
	static atomic_flag has_tried = ATOMIC_FLAG_INIT;
	KEEP_ERRNO;

	if (!atomic_flag_test_and_set(&has_tried))
		start();
}

__attribute__((destructor)) static void finish(void)
{
	thread_finish();
}
