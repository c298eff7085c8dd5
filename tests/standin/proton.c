/* A stand-in for Triton's libproton.so, which opens a CUPTI of its own by its path. */
#include <dlfcn.h>
#include <stddef.h>

void *proton_find(const char *library, const char *function);

void *proton_find(const char *library, const char *function)
{
	void *handle = dlopen(library, RTLD_LAZY);

	return handle ? dlsym(handle, function) : NULL;
}
