#include "collect/cuda/cuda_collector.h"

#include <dlfcn.h>
#include <glob.h>

#include "base/install.h"
#include "recording/recording.h"

#define SOURCE "gpu"

/* The driver's device, natively and under WSL. Naming a libcupti counts too. */
static bool cuda_is_present(void)
{
	return !access("/dev/nvidiactl", F_OK) || !access("/dev/dxg", F_OK) ||
	       getenv("PERFPIPE_LIBCUPTI");
}

static void cuda_free(struct collector *self)
{
	AUTO_FREE char *folder = session_path(self->session, "gpu");

	/* rmdir() succeeds only if no process wrote there, or its files have been folded. */
	if (!rmdir(folder) && self->session->has_launched &&
	    !recording_has(self->session->dir, RECORDING_TOTALS) &&
	    self->session->options->mode != MODE_AUTO)
		session_note(self->session, SOURCE,
			     "no GPU activity: the command did not initialise CUDA%s",
			     cuda_is_present() ? "" : ", and this machine has no NVIDIA driver");
	free(self);
}

static const struct collector_ops cuda_ops = { .name = "gpu", .free = cuda_free };

static void point_cuda_at(struct session *session, const char *library)
{
	AUTO_FREE char *folder = session_path(session, "gpu");
	const char *earlier = getenv("CUDA_INJECTION64_PATH");

	if (earlier && *earlier && strcmp(earlier, library))
		session_note(session, SOURCE,
			     "CUDA loads one profiler only, so %s is not loaded; "
			     "--mode cpu leaves it in place",
			     earlier);
	setenv("CUDA_INJECTION64_PATH", library, true);
	setenv("NVTX_INJECTION64_PATH", library, false);
	setenv("PERFPIPE_GPU_DIR", folder, true);
}

static bool prepare(struct session *session, struct error *err)
{
	AUTO_FREE char *library = install_path(CUDA_INJECTION_LIBRARY);

	if (!session->options->command)
		return error_set(err, "CUDA can be recorded only in a command that perfrec starts");
	if (access(library, R_OK))
		return error_set(err, "%s is missing; build perfpipe where CUDA's headers are",
				 library);
	if (!session_make_folder(session, "gpu", err))
		return false;
	point_cuda_at(session, library);
	return true;
}

struct collector *cuda_collector_new(struct session *session)
{
	const struct record_options *options = session->options;
	struct error err;

	if (options->mode == MODE_CPU ||
	    (options->mode == MODE_AUTO && (!options->command || !cuda_is_present())))
		return NULL;
	if (!prepare(session, &err)) {
		session_lose(session, SOURCE, "GPU activity", "%s", err.message);
		return NULL;
	}

	struct collector *self = xmalloc(sizeof(*self));

	*self = (struct collector){ .ops = &cuda_ops, .session = session };
	return self;
}

static bool matches_a_file(const char *root, const char *pattern)
{
	AUTO_FREE char *wanted = xasprintf("%s/%s", root, pattern);
	glob_t found;
	bool matches = !glob(wanted, GLOB_BRACE, NULL, &found);

	globfree(&found);
	return matches;
}

static bool loader_finds(const char *name)
{
	void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);

	return library && !dlclose(library);
}

static void check_cupti(struct doctor *doctor)
{
	const char *chosen = getenv("PERFPIPE_LIBCUPTI");
	const char *toolkit = getenv("CUDA_HOME") ?: "/usr/local/cuda";

	if (chosen && *chosen && !loader_finds(chosen)) {
		doctor_find(doctor, VERDICT_LIMITED, "CUPTI", "%s", dlerror());
		doctor_advise(doctor, "correct or unset PERFPIPE_LIBCUPTI");
	} else if (chosen && *chosen) {
		doctor_find(doctor, VERDICT_OK, "CUPTI", "%s", chosen);
	} else if (matches_a_file(toolkit, "{lib*,extras/CUPTI/lib64}/libcupti.so.1[23]")) {
		doctor_find(doctor, VERDICT_OK, "CUPTI", "in %s", toolkit);
	} else if (loader_finds("libcupti.so.13") || loader_finds("libcupti.so.12")) {
		doctor_find(doctor, VERDICT_OK, "CUPTI", "on the library path");
	} else {
		doctor_find(doctor, VERDICT_ABSENT, "CUPTI",
			    "not installed; PyTorch brings its own");
		doctor_advise(doctor, "for other programs, set CUDA_HOME or PERFPIPE_LIBCUPTI");
	}
}

void cuda_check(struct doctor *doctor)
{
	AUTO_FREE char *library = install_path(CUDA_INJECTION_LIBRARY);

	if (!cuda_is_present()) {
		doctor_find(doctor, VERDICT_ABSENT, "CUDA",
			    "no NVIDIA driver, so only the CPU is recorded");
		return;
	}
	if (access(library, R_OK)) {
		doctor_find(doctor, VERDICT_LIMITED, "CUDA", "%s is missing", library);
		doctor_advise(doctor, "build perfpipe with CUDA_HOME set to a CUDA toolkit");
		return;
	}
	doctor_find(doctor, VERDICT_OK, "CUDA", "a driver, and %s", library);
	check_cupti(doctor);
}
