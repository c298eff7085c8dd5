/*
 * jvmti.h - the little that we use of the JVM Tool Interface, so that a build needs no JDK.
 *
 * The numbers are those of its specification, where each function has a fixed position from 1. The
 * records of inlining are HotSpot's, from jvmticmlr.h. A function returns 0 for success.
 */
#pragma once

#include <stdint.h>

#define JVMTI_VERSION_1_0 0x30010000
#define JVMTI_ENABLE 1
#define JVMTI_CAN_GENERATE_COMPILED_METHOD_LOAD_EVENTS (UINT32_C(1) << 27)
#define JVMTI_INLINE_INFO 2

enum jvmti_event {
	JVMTI_VM_INIT = 50,
	JVMTI_COMPILED_METHOD_LOAD = 68,
	JVMTI_DYNAMIC_CODE_GENERATED = 70,
};

typedef struct jvm_method *jvm_method;
typedef struct jvm_class *jvm_class;

struct jvmti {
	const struct jvmti_functions *call;
};

struct java_vm {
	const struct {
		void *before[6];
		int32_t (*get_env)(struct java_vm *vm, struct jvmti **env, int32_t version);
	} * call;
};

/* The code up to @pc, from the one before, is of these methods. The innermost is the first. */
struct jvmti_scope {
	uintptr_t pc;
	int32_t depth;
	const jvm_method *methods;
	const int32_t *bytecode_indexes;
};

struct jvmti_compile_record {
	int32_t kind, major_version, minor_version;
	const struct jvmti_compile_record *next;
	/* For JVMTI_INLINE_INFO. */
	int32_t scope_count;
	const struct jvmti_scope *scopes;
};

/* By the numbers of their events. */
struct jvmti_callbacks {
	void (*vm_init)(struct jvmti *env, void *jni, void *thread);
	void *from_51[17];
	void (*compiled_method_load)(struct jvmti *env, jvm_method method, int32_t size,
				     uintptr_t start, int32_t map_length, const void *map,
				     const struct jvmti_compile_record *records);
	void *at_69;
	void (*dynamic_code_generated)(struct jvmti *env, const char *name, uintptr_t start,
				       int32_t size);
};

struct jvmti_functions {
	void *at_1;
	int (*set_event_notification_mode)(struct jvmti *env, int mode, enum jvmti_event event,
					   void *thread, ...);
	void *from_3[44];
	int (*deallocate)(struct jvmti *env, void *memory);
	int (*get_class_signature)(struct jvmti *env, jvm_class class, char **signature,
				   char **generic);
	void *from_49[15];
	int (*get_method_name)(struct jvmti *env, jvm_method method, char **name, char **signature,
			       char **generic);
	int (*get_method_declaring_class)(struct jvmti *env, jvm_method method, jvm_class *class);
	void *from_66[56];
	int (*set_event_callbacks)(struct jvmti *env, const struct jvmti_callbacks *callbacks,
				   int32_t size);
	int (*generate_events)(struct jvmti *env, enum jvmti_event event);
	void *from_124[18];
	int (*add_capabilities)(struct jvmti *env, const uint32_t capabilities[4]);
};
