/* The client library brings in curl and TLS, so it is loaded only for those who have a server. */
#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/diag.h"

/* From <elfutils/debuginfod.h>. With a length of 0 the id is in hex. */
static struct {
	void *(*begin)(void);
	int (*find[2])(void *client, const char *id, int id_len, char **path);
	void (*end)(void *client);
	bool is_loaded;
} api;

static void load_library(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !slice_trim(slice_of(urls)).len)
		return;

	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);

	if (!library) {
		diag_print("DEBUGINFOD_URLS is set but cannot be used: %s", dlerror());
		return;
	}
	api.begin = dlsym(library, "debuginfod_begin");
	api.find[DEBUGINFOD_EXECUTABLE] = dlsym(library, "debuginfod_find_executable");
	api.find[DEBUGINFOD_DEBUG_INFO] = dlsym(library, "debuginfod_find_debuginfo");
	api.end = dlsym(library, "debuginfod_end");
	api.is_loaded = api.begin && api.find[0] && api.find[1] && api.end;
}

struct elf_file *debuginfod_fetch(enum debuginfod_file kind, const struct build_id *id)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!build_id_is_known(id))
		return NULL;
	pthread_once(&once, load_library);

	void *client = api.is_loaded ? api.begin() : NULL;

	if (!client)
		return NULL;

	AUTO_CLOSE int fd = api.find[kind](client, build_id_unpadded(id).hex, 0, NULL);
	AUTO(elf_file) *file = fd >= 0 ? elf_file_from_fd(fd) : NULL;

	api.end(client);
	return file && build_id_matches(&file->build_id, id) ? TAKE(file) : NULL;
}
