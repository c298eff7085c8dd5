/*
 * jit_java.c - has a JVM keep frame pointers, and logs the code that it compiles in a perf map.
 *
 * A JVM announces on stderr any options that it finds in the environment. So they are added where
 * `java`, `javac` and the other launchers hand their arguments to libjli. One of them starts the
 * agent below, which the JVM tells of each method as it is compiled, with what was inlined where.
 * A line of the map is "START SIZE outer->inlined->inlined", as perf-map-agent writes it.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sampler_inject/hotspot.h"
#include "sampler_inject/jit_map.h"
#include "sampler_inject/jvmti.h"

#define EXPORTED __attribute__((visibility("default")))

/* A JVM first looks in the process for Agent_OnLoad_NAME. That name hides no other agent's. */
#define AGENT_OPTION "-agentlib:perfpipe"
#define FRAME_POINTER_OPTION "-XX:+PreserveFramePointer"

#define MAX_LINE 4096

/* Whole lines, which several threads may append to the map at once. */
struct lines {
	char text[4 * MAX_LINE];
	size_t len;
};

static int map_fd = -1;

/* On a full disk the names are lost, and the program runs on. */
static void lines_flush(struct lines *lines)
{
	ssize_t written = write(map_fd, lines->text, lines->len);

	(void)written;
	lines->len = 0;
}

static void lines_add(struct lines *lines, uintptr_t start, uintptr_t end, const char *name)
{
	if (end <= start || !name[0])
		return;
	if (sizeof(lines->text) - lines->len < MAX_LINE + 64)
		lines_flush(lines);
	lines->len += (size_t)sprintf(lines->text + lines->len, "%" PRIxPTR " %" PRIxPTR " %.*s\n",
				      start, end - start, MAX_LINE, name);
}

/* "Ljava/util/HashMap;" becomes "java.util.HashMap". */
static const char *class_name(char *signature)
{
	hotspot_tidy_class_name(signature);
	return signature + (signature[0] == 'L');
}

static void append_method(struct jvmti *env, jvm_method method, char name[MAX_LINE])
{
	char *signature = NULL, *method_name = NULL;
	size_t len = strlen(name);
	jvm_class class;

	if (!env->call->get_method_declaring_class(env, method, &class) &&
	    !env->call->get_class_signature(env, class, &signature, NULL) &&
	    !env->call->get_method_name(env, method, &method_name, NULL, NULL))
		snprintf(name + len, MAX_LINE - len, "%s%s.%s", len ? "->" : "",
			 class_name(signature), method_name);
	env->call->deallocate(env, signature);
	env->call->deallocate(env, method_name);
}

static bool has_same_methods(const struct jvmti_scope *a, const struct jvmti_scope *b)
{
	return a->depth == b->depth &&
	       !memcmp(a->methods, b->methods, (size_t)a->depth * sizeof(jvm_method));
}

/* Adds a line for each run of scopes with the same methods. Returns where the last one ends. */
static uintptr_t add_scopes(struct jvmti *env, const struct jvmti_compile_record *record,
			    uintptr_t start, uintptr_t end, struct lines *lines)
{
	for (int32_t i = 0; i < record->scope_count; i++) {
		const struct jvmti_scope *scope = &record->scopes[i];
		char name[MAX_LINE];

		if (scope->pc <= start || scope->pc > end ||
		    (i + 1 < record->scope_count && has_same_methods(scope, scope + 1)))
			continue;
		name[0] = '\0';
		for (int32_t depth = scope->depth; depth-- > 0;)
			append_method(env, scope->methods[depth], name);
		lines_add(lines, start, scope->pc, name);
		start = scope->pc;
	}
	return start;
}

static void on_method(struct jvmti *env, jvm_method method, int32_t size, uintptr_t start,
		      int32_t map_length, const void *map,
		      const struct jvmti_compile_record *records)
{
	uintptr_t end = start + (uintptr_t)size;
	struct lines lines;
	char name[MAX_LINE];

	(void)map_length, (void)map;
	lines.len = 0;
	name[0] = '\0';
	while (records && records->kind != JVMTI_INLINE_INFO)
		records = records->next;
	if (records)
		start = add_scopes(env, records, start, end, &lines);
	append_method(env, method, name);
	lines_add(&lines, start, end, name);
	lines_flush(&lines);
}

/* The interpreter, and stubs such as arraycopy. */
static void on_stub(struct jvmti *env, const char *name, uintptr_t start, int32_t size)
{
	char line[256];
	int len = snprintf(line, sizeof(line), "%" PRIxPTR " %" PRIx32 " %.200s\n", start,
			   (uint32_t)size, name);
	ssize_t written = write(map_fd, line, (size_t)len);

	(void)env, (void)written;
	if (!strcmp(name, "Interpreter"))
		hotspot_init(start, (size_t)size);
}

/* What was compiled while the JVM started was not announced. */
static void on_vm_init(struct jvmti *env, void *jni, void *thread)
{
	(void)jni, (void)thread;
	env->call->generate_events(env, JVMTI_COMPILED_METHOD_LOAD);
}

EXPORTED int32_t Agent_OnLoad_perfpipe(struct java_vm *vm, char *options, void *reserved);

/* Any result but 0 would stop the JVM. */
int32_t Agent_OnLoad_perfpipe(struct java_vm *vm, char *options, void *reserved)
{
	static const uint32_t capabilities[4] = { JVMTI_CAN_GENERATE_COMPILED_METHOD_LOAD_EVENTS };
	static const struct jvmti_callbacks callbacks = { .vm_init = on_vm_init,
							  .compiled_method_load = on_method,
							  .dynamic_code_generated = on_stub };
	struct jvmti *env;

	(void)options, (void)reserved;
	if (map_fd < 0 || vm->call->get_env(vm, &env, JVMTI_VERSION_1_0) ||
	    env->call->add_capabilities(env, capabilities) ||
	    env->call->set_event_callbacks(env, &callbacks, sizeof(callbacks)))
		return 0;
	jit_map_is_written = true;
	env->call->set_event_notification_mode(env, JVMTI_ENABLE, JVMTI_VM_INIT, NULL);
	env->call->set_event_notification_mode(env, JVMTI_ENABLE, JVMTI_COMPILED_METHOD_LOAD, NULL);
	env->call->set_event_notification_mode(env, JVMTI_ENABLE, JVMTI_DYNAMIC_CODE_GENERATED,
					       NULL);
	return 0;
}

/* PreserveFramePointer came with 1.8.0_60. From 9 on, a version no longer starts with "1.". */
static bool is_new_enough(const char *version)
{
	static const char eight[] = "1.8.0_";

	if (!strncmp(version, eight, strlen(eight)))
		return strtol(version + strlen(eight), NULL, 10) >= 60;
	return strncmp(version, "1.", 2) != 0;
}

/* A JVM that is to write or restore an archive of itself refuses an agent, or warns of it. */
static bool has_conflicting_option(const char *text)
{
	static const char *const conflicts[] = {
		"-Xshare:dump",
		"-XX:+DumpSharedSpaces",
		"-XX:ArchiveClassesAtExit",
		"-XX:AOT",
		"-XX:+AutoCreateSharedArchive",
		"-XX:+RecordDynamicDumpInfo",
		"-XX:CRaC",
		"-XX:VMOptionsFile",
		"-XX:Flags",
		"-minimal",
	};

	for (size_t i = 0; text && i < sizeof(conflicts) / sizeof(*conflicts); i++)
		if (strstr(text, conflicts[i]))
			return true;
	return false;
}

/* Returns @argv with our options first, where the user's own override them; or NULL. */
static char **add_options(int argc, char **argv, const char *version, bool is_tool)
{
	char path[PATH_MAX];

	if (argc < 2 || !is_new_enough(version) ||
	    has_conflicting_option(getenv("JAVA_TOOL_OPTIONS")) ||
	    has_conflicting_option(getenv("_JAVA_OPTIONS")))
		return NULL;
	for (int i = 1; i < argc; i++)
		if (argv[i][0] == '-' && has_conflicting_option(argv[i]))
			return NULL;
	map_fd = jit_map_create(path);
	/* The launcher may exec itself, with the options already there. */
	if (map_fd < 0 || strstr(argv[1], AGENT_OPTION))
		return NULL;

	char **added = calloc((size_t)argc + 3, sizeof(*added));

	if (!added)
		return NULL;
	added[0] = argv[0];
	added[1] = is_tool ? "-J" AGENT_OPTION : AGENT_OPTION;
	added[2] = is_tool ? "-J" FRAME_POINTER_OPTION : FRAME_POINTER_OPTION;
	memcpy(added + 3, argv + 1, (size_t)(argc - 1) * sizeof(*argv));
	return added;
}

/* As in the JDK's java.h, from 7 to 25. */
typedef int jli_launch(int argc, char **argv, int tool_argc, const char **tool_argv,
		       int class_path_count, const char **class_path, const char *version,
		       const char *short_version, const char *program, const char *launcher,
		       uint8_t is_tool, uint8_t expands_wildcards, uint8_t is_javaw,
		       int32_t policy);

EXPORTED jli_launch JLI_Launch;

int JLI_Launch(int argc, char **argv, int tool_argc, const char **tool_argv, int class_path_count,
	       const char **class_path, const char *version, const char *short_version,
	       const char *program, const char *launcher, uint8_t is_tool,
	       uint8_t expands_wildcards, uint8_t is_javaw, int32_t policy)
{
	/* A library that was opened with RTLD_LOCAL has its libjli outside the global scope. */
	jli_launch *next = dlsym(RTLD_NEXT, "JLI_Launch")
				   ?: dlsym(dlopen("libjli.so", RTLD_LAZY), "JLI_Launch");
	static char **added; /* libjli keeps pointers into it */

	added = add_options(argc, argv, version, is_tool);
	return next(added ? argc + 2 : argc, added ?: argv, tool_argc, tool_argv, class_path_count,
		    class_path, version, short_version, program, launcher, is_tool,
		    expands_wildcards, is_javaw, policy);
}
