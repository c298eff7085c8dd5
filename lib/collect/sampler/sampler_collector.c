#include "collect/sampler/sampler_collector.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
#include "base/listing.h"
#include "collect/kernel.h"
#include "guest/sample_layout.h"
#include "recording/recording.h"
#include "symbols/build_id.h"

#define SOURCE "sampler"
#define DEFAULT_ROTATE_BYTES ((uint64_t)64 << 20)

#define PRELOAD_FOLDER "lib/perfpipe/preload"

struct sampler_collector {
	struct collector base;
	struct sample_settings settings;
	int settings_fd; /* -1 if the library is there only to name the code of Node and the JVM */
	char *alias_folder;
};

bool sampler_is_installed(struct error *err)
{
	AUTO_FREE char *library = install_path(PRELOAD_FOLDER "/x86_64/" SAMPLE_PRELOAD_NAME);

	if (access(library, R_OK))
		return error_set(err, "it is built for x86-64 only, and %s is missing", library);
	return true;
}

static bool wants_library(const struct record_options *options)
{
	return options->command && options->mode != MODE_GPU && options->runtime != RUNTIME_NONE;
}

/* With another event, or with two call graphs to choose from, the user wants perf's samples. */
static bool options_allow(const struct record_options *options)
{
	return wants_library(options) && options->call_graph != CALL_GRAPH_SMART &&
	       !options->perf_args.len &&
	       (!options->event || !strcmp(options->event, "cpu-clock") ||
		!strcmp(options->event, "task-clock"));
}

bool sampler_is_wanted(const struct session *session)
{
	struct error err;

	return options_allow(session->options) && sampler_is_installed(&err);
}

/* A file's mapping holds its lock, and goes at exit() and exec(). */
bool sampler_has_process(const struct session *session, pid_t pid)
{
	bool is_sampled = false;

	for (unsigned number = 0;; number++) {
		AUTO_FREE char *path = session_path(
			session, RECORDING_SAMPLER "/%d-%u" SAMPLE_SUFFIX, pid, number);
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
		struct sample_header header;

		if (fd < 0)
			return is_sampled;
		if (read(fd, &header, sizeof(header)) != sizeof(header) || !header.version ||
		    !flock(fd, LOCK_SH | LOCK_NB))
			continue;
		if (header.flags & HEADER_STOPPED)
			return false;
		is_sampled = true;
	}
}

static struct sampler_collector *sampler_of(struct collector *base)
{
	return CONTAINER_OF(base, struct sampler_collector, base);
}

static bool write_settings(struct sampler_collector *sampler)
{
	sampler->settings.rate_hz = sampler->base.session->rate_hz;
	sampler->settings.start_ns = (uint64_t)clock_now_ns();
	return pwrite(sampler->settings_fd, &sampler->settings, sizeof(sampler->settings), 0) ==
	       sizeof(sampler->settings);
}

/* It starts last, so the settings' start is the command's. */
static void sampler_start(struct collector *base)
{
	if (sampler_of(base)->settings_fd >= 0 && !write_settings(sampler_of(base)))
		session_lose(base->session, SOURCE, "in-process samples",
			     "cannot write the sampler's settings: %m");
	base->state = COLLECTOR_READY;
}

static bool has_samples(const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct sample_header header;

	return slice_ends_with(slice_of(name), SLICE(SAMPLE_SUFFIX)) && fd >= 0 &&
	       read(fd, &header, sizeof(header)) == sizeof(header) && header.end > header.size;
}

static void sampler_stop(struct collector *base)
{
	AUTO_FREE char *folder = session_path(base->session, RECORDING_SAMPLER);
	SCOPED(listing) names = { 0 };
	struct error err;

	if (listing_init(&names, folder, &err))
		vec_for_each(&names, name)
			base->session->has_other_samples =
				base->session->has_other_samples || has_samples(folder, *name);
	base->state = COLLECTOR_DONE;
}

static void remove_from_folder(const struct session *session, const char *name)
{
	AUTO_FREE char *path = session_path(session, RECORDING_SAMPLER "/%s", name);

	unlink(path);
}

static void sampler_free(struct collector *base)
{
	AUTO_FREE char *folder = session_path(base->session, RECORDING_SAMPLER);
	SCOPED(listing) names = { 0 };
	struct error err;

	remove_from_folder(base->session, SAMPLE_SETTINGS_NAME);
	auto_close(&sampler_of(base)->settings_fd);
	if (listing_init(&names, folder, &err) && names.len == 1)
		remove_from_folder(base->session, SAMPLE_KERNEL_NAME);
	/* It succeeds only if no process wrote there. */
	rmdir(folder);
	if (sampler_of(base)->alias_folder)
		file_remove_tree(sampler_of(base)->alias_folder);
	free(sampler_of(base)->alias_folder);
	free(sampler_of(base));
}

static const struct collector_ops sampler_ops = {
	.name = "sampler",
	.starts_last = true,
	.start = sampler_start,
	.rerun = sampler_start,
	.stop = sampler_stop,
	.free = sampler_free,
};

/* The number after @key in a file of /proc, or @otherwise. */
static uint64_t find_number(const char *path, const char *key, uint64_t otherwise)
{
	SCOPED(buf) text = { 0 };
	const char *found = file_read(path, &text) ? strstr(buf_string(&text), key) : NULL;

	return found ? strtoull(found + strlen(key), NULL, 10) : otherwise;
}

/* It is near the top, and the whole of /proc/kallsyms takes the kernel long to print. */
static uint64_t find_kernel_start(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t start = 0;
	char line[512];

	while (symbols && fgets(line, sizeof(line), symbols))
		if (strstr(line, " _text\n")) {
			start = strtoull(line, NULL, 16);
			break;
		}
	if (symbols)
		fclose(symbols);
	return start;
}

/* A line of /proc/modules is "NAME SIZE USERS DEPENDENTS STATE ADDRESS". */
static void list_kernel_modules(struct buf *to)
{
	SCOPED(buf) modules = { 0 };
	struct slice rest, line, name;

	file_read("/proc/modules", &modules);
	for (rest = slice_of(buf_string(&modules)); slice_split(&rest, '\n', &line);) {
		const char *address = slice_search(line, SLICE(" 0x"));

		if (address && slice_split(&line, ' ', &name) && line.ptr)
			buf_printf(to, "[%.*s] %llx %llx -\n", SLICE_ARGS(name),
				   strtoull(address, NULL, 16), strtoull(line.ptr, NULL, 10));
	}
}

/* False if the kernel hides its addresses, so that its frames would have no names. */
static bool describe_kernel(const struct session *session)
{
	AUTO_FREE char *path = session_path(session, RECORDING_SAMPLER "/" SAMPLE_KERNEL_NAME);
	uint64_t start = find_kernel_start();
	SCOPED(buf) text = { 0 };
	AUTO_CLOSE int fd = start ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;

	if (fd < 0)
		return false;
	buf_printf(&text, "[kernel.kallsyms] %" PRIx64 " %" PRIx64 " %s\n", start, -start,
		   build_id_from_notes_file("/sys/kernel/notes").hex);
	list_kernel_modules(&text);
	return file_write_all(fd, buf_slice(&text));
}

static bool has_perf(void)
{
	SCOPED(perf_list) perfs;

	perf_list_init(&perfs);
	return perfs.len;
}

static void explain_timers(struct session *session, int refusal)
{
	SCOPED(buf) text = { 0 };

	buf_add(&text, SLICE("sampled by CPU timers, which miss static and Go programs, kernel "
			     "frames and processes briefer than the kernel's tick, and can keep "
			     "step with a loop of a few milliseconds. For perf events: "));
	kernel_explain_refusal(0, refusal, &text);
	session_advise(session, SOURCE, buf_slice(&text));
}

/* From Linux 5.10 a CPU timer's signal waits for the return to user mode. */
static bool can_sample_kernel_time(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "5.10") >= 0;
}

static uint32_t choose_flags(struct session *session)
{
	uint32_t flags = can_sample_kernel_time() ? 0 : SETTING_USER_ONLY;

	if (!kernel_allows(KERNEL_USER_SAMPLES, 0)) {
		explain_timers(session, errno);
		return flags;
	}
	flags |= SETTING_CLOCK_EVENTS;
	if (has_perf())
		flags |= SETTING_PERF_RUNS;
	if (session->options->call_graph != CALL_GRAPH_AUTO)
		flags |= SETTING_PYTHON_ONLY;
	if (!(flags & SETTING_USER_ONLY) && kernel_allows(KERNEL_KERNEL_SAMPLES, 0) &&
	    describe_kernel(session))
		flags |= SETTING_KERNEL_FRAMES;
	return flags;
}

static struct sample_settings choose_settings(struct session *session)
{
	struct stat namespace = { 0 };

	stat("/proc/self/ns/pid", &namespace);
	return (struct sample_settings){
		.version = SAMPLE_VERSION,
		.flags = choose_flags(session),
		.rotate_bytes = strtoull(getenv("PERFPIPE_ROTATE_BYTES") ?: "", NULL, 10)
					?: DEFAULT_ROTATE_BYTES,
		.pid_namespace = namespace.st_ino,
		.seccomp_filters = find_number("/proc/self/status",
					       "\nSeccomp_filters:", prctl(PR_GET_SECCOMP) > 0),
	};
}

/* LD_PRELOAD has no way to quote a space or a colon, so a path with one gets another name. */
static char *name_for_loader(struct sampler_collector *sampler, struct error *err)
{
	AUTO_FREE char *folder = install_path(PRELOAD_FOLDER);
	AUTO_FREE char *scratch = xstrdup("/tmp/perfpipe-preload.XXXXXX");
	AUTO_FREE char *alias = NULL;

	if (!strpbrk(folder, " :$"))
		return TAKE(folder);
	if (mkdtemp(scratch)) {
		sampler->alias_folder = TAKE(scratch);
		alias = xasprintf("%s/lib", sampler->alias_folder);
		if (!chmod(sampler->alias_folder, 0711) && !symlink(folder, alias))
			return TAKE(alias);
	}
	error_set(err, "LD_PRELOAD cannot name %s, and a link to it cannot be made in /tmp: %m",
		  folder);
	return NULL;
}

/* The user's own libraries stay first. The loader expands $PLATFORM. */
static bool preload(struct sampler_collector *sampler, struct error *err)
{
	const char *earlier = getenv("LD_PRELOAD") ?: "";

	if (strstr(earlier, SAMPLE_PRELOAD_NAME))
		return true;

	AUTO_FREE char *folder = name_for_loader(sampler, err);
	AUTO_FREE char *list = xasprintf("%s%s%s/$PLATFORM/" SAMPLE_PRELOAD_NAME, earlier,
					 *earlier ? ":" : "", folder ?: "");

	return folder && !setenv("LD_PRELOAD", list, true);
}

static bool switch_on(struct sampler_collector *sampler, struct error *err)
{
	struct session *session = sampler->base.session;
	AUTO_FREE char *folder = session_path(session, RECORDING_SAMPLER);
	AUTO_FREE char *path = xasprintf("%s/" SAMPLE_SETTINGS_NAME, folder);

	if (!session_make_folder(session, RECORDING_SAMPLER, err))
		return false;
	sampler->settings_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (sampler->settings_fd < 0)
		return error_set(err, "%s: %m", path);
	flock(sampler->settings_fd, LOCK_EX);
	sampler->settings = choose_settings(session);
	return !setenv(SAMPLE_FOLDER_VARIABLE, folder, true);
}

struct collector *sampler_collector_new(struct session *session)
{
	struct sampler_collector *sampler;
	struct error err;

	/* An outer perfrec's sampler is not to record this one's command. */
	unsetenv(SAMPLE_FOLDER_VARIABLE);
	if (!wants_library(session->options))
		return NULL;
	sampler = xmalloc(sizeof(*sampler));
	*sampler = (struct sampler_collector){ .base = { .ops = &sampler_ops, .session = session },
					       .settings_fd = -1 };
	if (sampler_is_installed(&err) && preload(sampler, &err) &&
	    (!options_allow(session->options) || switch_on(sampler, &err)))
		return &sampler->base;

	AUTO_FREE char *text = xasprintf("no in-process sampler: %s", err.message);

	session_advise(session, SOURCE, slice_of(text));
	sampler_free(&sampler->base);
	return NULL;
}

void sampler_check(struct doctor *doctor)
{
	struct error err;

	if (!sampler_is_installed(&err))
		doctor_find(doctor, VERDICT_LIMITED, "sampler", "%s", err.message);
	else if (kernel_allows(KERNEL_USER_SAMPLES, 0))
		doctor_find(doctor, VERDICT_OK, "sampler",
			    "a command is sampled from within, by a perf event for each thread");
	else
		doctor_find(doctor, VERDICT_LIMITED, "sampler",
			    "a command is sampled from within, by CPU timers: no static or Go "
			    "programs, and no kernel frames");
}
