#include "cupti_inject/libcupti.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cupti_inject/journal.h"
#include "guest/modules.h"

#define PATH_VARIABLE "PERFPIPE_LIBCUPTI"

/*
 * The records that are read keep their layout from CUDA 11.6, which brought the choice of clock,
 * through CUDA 13. cupti_version.h lists the numbers.
 */
#define OLDEST_VERSION 17
#define NEWEST_VERSION 139999

static const char *const sonames[] = { "libcupti.so.13", "libcupti.so.12" };

struct cupti cupti;

struct search {
	CUpti_CallbackFunc callback;
	bool subscribed;
	bool is_over;
	char failure[PATH_MAX]; /* of the first copy that was tried */
};

const char *libcupti_error(CUptiResult result)
{
	const char *name = NULL;

	cupti.cuptiGetResultString(result, &name);
	return name ? name : "an unknown error";
}

CUptiResult libcupti_watch(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
	cupti.is_watched[domain][id] = true;
	return cupti.cuptiEnableCallback(1, cupti.subscriber, domain, id);
}

__attribute__((format(printf, 2, 3))) static void fail(struct search *search, const char *format,
						       ...)
{
	va_list args;

	if (search->failure[0])
		return;
	va_start(args, format);
	vsnprintf(search->failure, sizeof(search->failure), format, args);
	va_end(args);
}

/* Returns the name of a function that @library lacks, or NULL. */
static const char *bind_functions(void *library)
{
#define X(function)                                        \
	if (!(cupti.function = dlsym(library, #function))) \
		return #function;
	CUPTI_FUNCTIONS(X)
#undef X
	return NULL;
}

static void subscribe(struct search *search, const char *path)
{
	CUptiResult result = cupti.cuptiSubscribe(&cupti.subscriber, search->callback, NULL);

	if (result == CUPTI_SUCCESS) {
		search->subscribed = search->is_over = true;
	} else if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
		search->is_over = true;
		search->failure[0] = '\0';
		fail(search,
		     "CUPTI takes one subscriber, and another profiler or debugger came first");
	} else {
		fail(search,
		     "%s does not work with this driver (%s); name one that does in " PATH_VARIABLE,
		     path, libcupti_error(result));
	}
}

/* With @may_be_absent, a library that cannot be loaded is not worth a mention. */
static void try_library(struct search *search, const char *path, bool may_be_absent)
{
	const char *missing;
	uint32_t version = 0;
	void *library;

	if (search->is_over)
		return;
	library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
	if (!library) {
		if (!may_be_absent)
			fail(search, "cannot load CUPTI: %s", dlerror());
		return;
	}
	missing = bind_functions(library);
	if (!missing)
		cupti.cuptiGetVersion(&version);
	if (version >= OLDEST_VERSION && version <= NEWEST_VERSION) {
		cupti.library = library;
		subscribe(search, path);
		return;
	}
	if (missing)
		fail(search, "%s is not the CUPTI of CUDA 12 or 13: it lacks %s", path, missing);
	else
		fail(search, "%s is not the CUPTI of CUDA 12 or 13: its version is %u", path,
		     version);
	dlclose(library);
}

/* Tries each CUPTI in the folders that match @pattern under the first @length bytes of @root. */
static void try_folders(struct search *search, const char *root, size_t length, const char *pattern)
{
	for (size_t i = 0; i < COUNT_OF(sonames) && !search->is_over; i++) {
		char wanted[PATH_MAX];
		glob_t found;

		snprintf(wanted, sizeof(wanted), "%.*s/%s/%s", (int)length, root, pattern,
			 sonames[i]);
		if (glob(wanted, 0, NULL, &found) != 0)
			continue;
		for (size_t j = 0; j < found.gl_pathc; j++)
			try_library(search, found.gl_pathv[j], false);
		globfree(&found);
	}
}

/* The copies that the program may yet load: its Python environment's, and its CUDA runtime's. */
static void try_beside_program(struct search *search)
{
	static const char packages[] = "-packages/"; /* site-packages or dist-packages */
	char name[PATH_MAX];

	if (modules_find_name(packages, name)) {
		size_t length = (size_t)(strstr(name, packages) - name) + strlen(packages) - 1;

		try_folders(search, name, length, "nvidia/*/lib");
		try_folders(search, name, length, "../..");
	}
	if (modules_find_name("/libcudart.so", name)) {
		size_t length = (size_t)(strrchr(name, '/') - name);

		try_folders(search, name, length, ".");
		try_folders(search, name, length, "../extras/CUPTI/lib64");
	}
}

static void try_toolkit(struct search *search, const char *root)
{
	if (!root)
		return;
	try_folders(search, root, strlen(root), "lib*");
	try_folders(search, root, strlen(root), "extras/CUPTI/lib64");
}

static void try_everywhere(struct search *search)
{
	const char *chosen = getenv(PATH_VARIABLE);
	char loaded[PATH_MAX];

	if (chosen && *chosen) {
		try_library(search, chosen, false);
	} else if (modules_find_name("/libcupti", loaded)) {
		try_library(search, loaded, false);
	} else {
		try_beside_program(search);
		for (size_t i = 0; i < COUNT_OF(sonames); i++)
			try_library(search, sonames[i], true);
		try_toolkit(search, getenv("CUDA_HOME") ?: "/usr/local/cuda");
	}
}

bool libcupti_subscribe(CUpti_CallbackFunc callback)
{
	struct search search = { .callback = callback };

	try_everywhere(&search);
	if (search.subscribed)
		return true;
	fail(&search,
	     "libcupti.so.12 or .13 was not found; install CUPTI, or name it in " PATH_VARIABLE);
	journal_lose(0, "kernels", "%s", search.failure);
	return false;
}
