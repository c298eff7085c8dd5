#include "symbols/demangle.h"

#include <setjmp.h>

/* Keeps out libiberty.h, whose xrealloc() is not ours. */
#define LIBIBERTY_H
#include <libiberty/demangle.h>

/*
 * libiberty's own guard refuses names over 1,024 bytes, which templated CUDA kernels pass. Its
 * stack use follows the name's length, so this limit stands in for that guard.
 */
#define MAX_MANGLED_LEN 8192

/* Back-references let a short name expand exponentially. */
#define MAX_DEMANGLED_LEN ((size_t)256 << 10)

struct printer {
	struct buf *to;
	size_t start;
	jmp_buf too_long;
};

typedef int demangler(const char *name, int options, demangle_callbackref print, void *printer);

/* The demanglers have no other way to be stopped, and keep their state on the stack. */
static void print_piece(const char *text, size_t len, void *opaque)
{
	struct printer *printer = opaque;

	if (printer->to->len - printer->start + len > MAX_DEMANGLED_LEN)
		longjmp(printer->too_long, 1);
	buf_add(printer->to, (struct slice){ text, len });
}

static bool try_demangler(demangler *run, const char *name, int options, struct buf *to)
{
	struct printer printer = { .to = to, .start = to->len };

	if (!setjmp(printer.too_long))
		if (run(name, options, print_piece, &printer))
			return true;
	to->len = printer.start;
	return false;
}

static bool try_demanglers(const char *name, enum demangle_style style, struct buf *to)
{
	int options = style == DEMANGLE_FULL ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS;

	/* Rust goes first, since its older names are valid C++ ones too. */
	return try_demangler(rust_demangle_callback, name, options, to) ||
	       try_demangler(cplus_demangle_v3_callback, name, options | DMGL_NO_RECURSE_LIMIT, to);
}

void demangle(const char *name, enum demangle_style style, struct buf *to)
{
	size_t len = strcspn(name, "@");
	char bare[MAX_MANGLED_LEN + 1];

	if (name[0] == '_' && len <= MAX_MANGLED_LEN) {
		*(char *)mempcpy(bare, name, len) = '\0';
		if (try_demanglers(bare, style, to))
			name += len;
	}
	buf_add(to, slice_of(name));
}
