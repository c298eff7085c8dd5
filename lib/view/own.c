#include "view/own.h"

#include <fnmatch.h>

struct own {
	struct functions *functions;
	struct patterns patterns;
	VEC(uint8_t) owners;	/* by site: one more than the owner, or 0 */
	struct intern prefixes; /* under which a Python is installed, with their last '/' */
	dso_id dsos_seen;
	frame_id frames_seen;
	bool has_script;       /* one of those is in a Python file of the user's */
	VEC(uint8_t) wrappers; /* by site: an enum verdict */
};

/* These lists are of shell patterns, in which '*' also matches '/'. */

/* clang-format off */
static const char *const system_binaries[] = {
	"libc.so*", "libc-[0-9]*", "ld-*.so*", "ld.so*", "libm.so*", "libm-[0-9]*", "libpthread*",
	"libdl[.-]*", "librt[.-]*", "libgcc_s*", "libstdc++*", "libc++*", "lib?san.so*", "libffi*",
	"\\[*", "anon*", "python", "python[0-9]*", "libpython*", "pypy*", "libpypy*", "ruby",
	"ruby[0-9]*", "libruby*", "node", "nodejs", "libnode*", "java", "libjvm*", "libjli*",
	"libjava.so", "libperfpipe*", "libcupti*", "libcuda.so*", "libcudart*", NULL
};

/* Where distributions, package managers and toolchains install binaries and sources. */
static const char *const installed_paths[] = {
	"/usr/lib*", "/usr/bin/*", "/usr/sbin/*", "/usr/include/*", "/usr/share/*", "/lib/*",
	"/lib32/*", "/lib64/*", "/bin/*", "/sbin/*", "/usr/local/lib/*", "/usr/local/lib64/*",
	"/usr/local/include/*", "/usr/local/cuda*", "/opt/nvidia/*", "/opt/intel/*", "/opt/rh/*",
	"/nix/store/*", "/snap/*", "*/linuxbrew/*", "*/spack/opt/*", "*/include/c++/*",
	/* Python */
	"*site-packages/*", "*dist-packages/*", "*/lib/python[23].*", "*/lib64/python[23].*",
	"*/.pyenv/*", "*venv/bin/*", "*conda/bin/*", "*conda/lib/*", "*/envs/*/bin/*",
	"*/envs/*/lib/*", "*/anaconda[23]/*", "*/miniconda[23]/*", "*/miniforge3/*", "*/uv/python/*",
	"*/torchinductor_*", "*/.triton/*",
	/* Node, Ruby and Java */
	"*node_modules/*", "node:*", "*/.nvm/*", "*/gems/*", "*/lib/ruby/*", "*/.rbenv/*", "*/.rvm/*",
	"*/.sdkman/*",
	/* Rust, Go and C++ */
	"/rustc/*", "/rust/deps/*", "library/*/src/*", "*/.rustup/*", "*cargo/registry/*",
	"*cargo/git/*", "*/pkg/mod/*", "/usr/local/go/*", "*/sdk/go1*", "*/.conan*/*",
	"*/vcpkg_installed/*", "*/_deps/*", "*/third_party/*", "*/vendor/*", NULL
};

static const char *const system_names[] = {
	"_start", "_init", "_fini", "__libc_*", "__GI_*", "_dl_*", "*@plt", "start_thread", "clone",
	"clone3", "__clone*", "_Py*", "Py*_*", "runtime.*", NULL
};

static const char *const library_names[] = {
	"at::*", "c10::*", "torch::*", "c10d::*",
	"std::*", "__gnu_cxx::*", "core::*", "alloc::*", "hashbrown::*", "__rust_*", "__rustc::*", "__rdl_*",
	"java[./]*", "javax[./]*", "jdk[./]*", "sun[./]*", "com[./]sun[./]*", "kotlin*[./]*",
	"scala[./]*", "org[./]apache[./]*", "org[./]springframework[./]*", "org[./]eclipse[./]*",
	"io[./]netty[./]*", "com[./]fasterxml[./]*", "* node:*", "*/node_modules/*", NULL
};

/* Go's standard library, for a stripped program, whose functions have no files. */
static const char *const go_library_names[] = {
	"bufio.*", "bytes.*", "compress/*", "container/*", "context.*", "crypto[./]*", "database/*",
	"encoding/*", "errors.*", "fmt.*", "go/*", "hash[./]*", "html[./]*", "internal/*", "io[./]*",
	"log[./]*", "maps.*", "math[./]*", "net[./]*", "os[./]*", "path[./]*", "reflect.*",
	"regexp[./]*", "runtime/*", "slices.*", "sort.*", "strconv.*", "strings.*", "sync[./]*",
	"syscall.*", "text/*", "time.*", "unicode[./]*", "vendor/*", "golang.org/*", NULL
};

/* GCC's copies of a C function, such as "sort.part.0", only look like those. */
static const char *const clone_names[] = { "*.[0-9]", "*.[0-9][0-9]", "*.cold", NULL };

/* The CUDA calls and autograd nodes that GPU stacks have by name alone. */
static const char *const gpu_stack_names[] = {
	"cu[A-Z]*", "cuda[A-Z]*", "*Backward", "*Backward[0-9]", "*Backward_*", "CopySlices", NULL
};

/* What V8 and HotSpot generate for themselves. */
static const char *const vm_names[] = {
	"Builtin*", "BytecodeHandler:*", "Stub:*", "Handler:*", "RegExp*", "Interpreter", "call_stub",
	"StubRoutines*", "*table stub*", "*table chunks*", "*2? adapter*", "*Blob*", "*_arraycopy",
	"*_Java", "*[_ ]stub", "resolve_*_call", "g1_*_slow", "*_blob", NULL
};

/* Python's decorators, and what stands between a call of an nn.Module and its forward(). */
static const char *const wrapper_names[] = {
	"*<locals>.*", "*wrapper", "*wrapped", "*_call_impl", "*:inner", "*:decorate_context", NULL
};
/* clang-format on */

static bool is_listed(const char *text, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, text, 0))
			return true;
	return false;
}

/* @name without a template function's return type, or the '<' of Rust's "<Type as Trait>::f". */
static const char *qualified_name(const char *name)
{
	const char *start = name + strspn(name, "<&");
	size_t depth = 0;

	if (*name == '<' || !strstr(name, "::"))
		return start;
	for (const char *at = name; *at && strncmp(at, "operator", strlen("operator")); at++) {
		depth += *at == '<' || *at == '(' || *at == '{';
		depth -= depth && (*at == '>' || *at == ')' || *at == '}');
		if (*at == ' ' && !depth)
			start = at + 1;
	}
	return start;
}

static enum code_owner owner_by_name(const char *name, enum code_kind kind)
{
	/* "[unknown]" or "[libc.so.6]", but not a stripped function such as "[app+0x3a10]". */
	if (*name == '[' && !strstr(name, "+0x"))
		return OWNER_SYSTEM;
	if (is_listed(name, system_names) || (kind != CODE_NATIVE && is_listed(name, vm_names)))
		return OWNER_SYSTEM;
	if (kind == CODE_NATIVE && is_listed(name, go_library_names) &&
	    !is_listed(name, clone_names))
		return OWNER_LIBRARY;
	return is_listed(qualified_name(name), library_names) ? OWNER_LIBRARY : OWNER_USER;
}

/* Code such as "<frozen os>" is made by libraries. */
static enum code_owner owner_by_file(const char *file)
{
	/* The frame that CPython 3.13 puts under a class's __init__() names itself as its file. */
	if (!strcmp(file, "__init__"))
		return OWNER_SYSTEM;
	if (*file != '<')
		return is_listed(file, installed_paths) ? OWNER_LIBRARY : OWNER_USER;
	if (!fnmatch("<frozen importlib*", file, 0))
		return OWNER_SYSTEM;
	return !strcmp(file, "<stdin>") || strstr(file, "-input-") ? OWNER_USER : OWNER_LIBRARY;
}

/* A conda environment can be anywhere, but its interpreter or an extension of that gives it away.
 */
static void find_prefixes(struct own *own)
{
	static const char *const marks[] = { "/bin/python", "/lib/python", "/lib/libpython" };
	const struct catalog *cat = own->functions->cat;

	for (; own->dsos_seen < intern_count(&cat->dsos); own->dsos_seen++) {
		struct slice path = catalog_name(cat, catalog_dso(cat, own->dsos_seen)->path);

		for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
			const char *mark = strstr(path.ptr, marks[i]);

			if (mark)
				intern_add(&own->prefixes, slice_between(path.ptr, mark + 1));
		}
	}
}

/* Whether @path is in @folder, such as "lib/", of a Python's prefix. */
static bool is_beside_python(struct own *own, struct slice path, const char *folder)
{
	find_prefixes(own);
	for (uint32_t i = 0; i < intern_count(&own->prefixes); i++) {
		struct slice rest = path;

		if (slice_strip_prefix(&rest, intern_key(&own->prefixes, i)) &&
		    slice_starts_with(rest, slice_of(folder)))
			return true;
	}
	return false;
}

static bool has_script(struct own *own)
{
	const struct catalog *cat = own->functions->cat;

	for (; !own->has_script && own->frames_seen < intern_count(&cat->frames);
	     own->frames_seen++) {
		const struct frame *frame = catalog_frame(cat, own->frames_seen);
		struct slice file = catalog_name(cat, frame->file);

		own->has_script = (frame->flags & FRAME_PYTHON) && file.len &&
				  owner_by_file(file.ptr) == OWNER_USER &&
				  !is_beside_python(own, file, "bin/");
	}
	return own->has_script;
}

/*
 * "<string>" is the text of `python -c`, and also what namedtuple, dataclasses and .pth files have
 * compiled. It is the user's only where no file is.
 */
static enum code_owner owner_of_string(struct own *own, const char *symbol)
{
	return has_script(own) || strstr(symbol, "__") || !strcmp(symbol, "<lambda>")
		       ? OWNER_LIBRARY
		       : OWNER_USER;
}

static enum code_owner owner_by_rule(struct own *own, const struct site *site)
{
	const struct functions *functions = own->functions;
	const struct catalog *cat = functions->cat;
	enum code_kind kind = functions->list.items[site->function].kind;
	struct slice binary = catalog_name(cat, catalog_dso(cat, site->dso)->path);
	const char *name = functions_name(functions, site->function).ptr;

	if (kind == CODE_NATIVE && !binary.len && is_listed(name, gpu_stack_names))
		return strncmp(name, "cu", 2) ? OWNER_LIBRARY : OWNER_SYSTEM;
	if (kind == CODE_NATIVE && binary.len) {
		if (is_listed(slice_basename(binary).ptr, system_binaries))
			return OWNER_SYSTEM;
		if (is_listed(binary.ptr, installed_paths) || is_beside_python(own, binary, "lib/"))
			return OWNER_LIBRARY;
		/* An unnamed frame tells nothing that its named callers do not. */
		if (!site->symbol)
			return OWNER_LIBRARY;
	}
	if (kind == CODE_PYTHON && is_beside_python(own, catalog_name(cat, site->file), "bin/"))
		return OWNER_LIBRARY;
	if (slice_equal(catalog_name(cat, site->file), SLICE("<string>")))
		return owner_of_string(own, catalog_name(cat, site->symbol).ptr);
	if (site->file && (kind != CODE_NATIVE || !is_listed(name, system_names)))
		return owner_by_file(catalog_name(cat, site->file).ptr);
	return owner_by_name(name, kind);
}

static enum code_owner judge_site(struct own *own, const struct site *site)
{
	const struct catalog *cat = own->functions->cat;
	const struct function *function = &own->functions->list.items[site->function];

	switch (function->kind) {
	case CODE_PYTHON:
	case CODE_RUNTIME:
	case CODE_JIT:
	case CODE_NATIVE:
		break;
	default:
		return OWNER_SYSTEM;
	}

	enum code_owner owner = owner_by_rule(own, site);
	name_id names[] = { site->file, catalog_dso(cat, site->dso)->path, function->name };

	if (!own->patterns.list.len)
		return owner;
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (names[i] && patterns_match(&own->patterns, cat, names[i]))
			return OWNER_USER;
	return MIN(owner, OWNER_LIBRARY);
}

struct own *own_new(struct functions *functions, const struct cli_words *patterns,
		    struct error *err)
{
	AUTO(own) *own = xcalloc(1, sizeof(*own));
	const char *variable = getenv("PERFPIPE_OWN");
	struct cli_words inherited = { &variable, variable && *variable, 1 };

	own->functions = functions;
	if (!patterns_compile(&own->patterns, patterns && patterns->len ? patterns : &inherited,
			      err))
		return NULL;
	return TAKE(own);
}

void own_free(struct own *own)
{
	if (!own)
		return;
	patterns_fini(&own->patterns);
	vec_fini(&own->owners);
	vec_fini(&own->wrappers);
	intern_fini(&own->prefixes);
	free(own);
}

enum code_owner own_site_owner(struct own *own, site_id site)
{
	uint8_t *known = vec_at(&own->owners, site);

	if (!*known)
		*known = (uint8_t)(judge_site(own, functions_site(own->functions, site)) + 1);
	return (enum code_owner)(*known - 1);
}

enum code_owner own_frame_owner(struct own *own, frame_id frame)
{
	return own_site_owner(own, functions_frame_site(own->functions, frame));
}

size_t own_depth(struct own *own, struct stack stack, enum code_owner least)
{
	while (stack.depth && own_frame_owner(own, stack.frames[stack.depth - 1]) < least)
		stack.depth--;
	return stack.depth;
}

static const struct function *function_of(const struct own *own, frame_id frame)
{
	site_id site = functions_frame_site(own->functions, frame);

	return &own->functions->list.items[functions_site(own->functions, site)->function];
}

static bool is_wrapper(struct own *own, frame_id frame)
{
	site_id site = functions_frame_site(own->functions, frame);
	uint8_t *verdict = vec_at(&own->wrappers, site);
	const struct function *function = function_of(own, frame);

	if (*verdict == VERDICT_NONE)
		*verdict =
			verdict_of(function->kind == CODE_PYTHON &&
				   is_listed(catalog_name(own->functions->cat, function->name).ptr,
					     wrapper_names));
	return *verdict == VERDICT_PASSES;
}

size_t own_callee(struct own *own, struct stack stack)
{
	size_t at = own_depth(own, stack, OWNER_USER), wrapper = stack.depth;

	if (!at || function_of(own, stack.frames[at - 1])->kind == CODE_NATIVE)
		return at ?: stack.depth;
	for (; at < stack.depth; at++) {
		if (own_frame_owner(own, stack.frames[at]) == OWNER_SYSTEM)
			continue;
		if (!is_wrapper(own, stack.frames[at]))
			return at;
		wrapper = MIN(wrapper, at);
	}
	return wrapper;
}
