/*
 * hotspot_layout.h - the names of the Java methods that HotSpot is interpreting.
 *
 * They all run the same machine code, so an address cannot name them. But each has a frame of its
 * own, with a pointer to its Method at a fixed place. The sampler finds the way from there to the
 * names, and exports it, so that the observer of waits can follow it from outside.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_JAVA_NAME 1024
#define HOTSPOT_LAYOUT_SYMBOL "perfpipe_hotspot_layout"

/* Below the return address, the caller's rbp, its stack pointer, and the frame's own saved one. */
#define HOTSPOT_METHOD_BELOW_CFA (5 * sizeof(uintptr_t))

struct hotspot_layout {
	size_t interpreter_size; /* 0 until the rest is known */
	uintptr_t interpreter_start;

	/* Offsets. A constant pool's entries follow its fields. */
	size_t method_constant_part, method_pool, method_name_index;
	size_t pool_class, pool_entries, class_pool, class_name;
	size_t symbol_length, symbol_text;
};

/* The JVM's memory. @read returns false for what is not mapped. */
struct hotspot_memory {
	bool (*read)(void *context, uintptr_t address, void *to, size_t size);
	void *context;
};

/* Writes the name of the Method at @address, such as "java.util.HashMap.get", if one is there. */
bool hotspot_name_method(const struct hotspot_layout *layout, struct hotspot_memory memory,
			 uintptr_t address, char name[MAX_JAVA_NAME]);

/*
 * Turns "java/util/HashMap" into "java.util.HashMap". A class that the JVM made up loses the
 * numbers that differ from run to run: "App$$Lambda$14+0x00007f1c", which its signature has after a
 * dot.
 */
void hotspot_tidy_class_name(char *name);
