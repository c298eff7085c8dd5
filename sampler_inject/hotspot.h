/*
 * hotspot.h - the names of the Java methods that HotSpot is interpreting.
 *
 * They all run the same machine code, so an address cannot name them. But each has a frame of its
 * own, with a pointer to its Method at a fixed place. The way from there to the names is in the
 * tables that libjvm exports for debuggers.
 */
#pragma once

#include "guest/trace.h"

#define MAX_JAVA_NAME 1024

/* The JVM has generated its interpreter. Without the tables, no frame will have a name. */
void hotspot_init(uintptr_t interpreter_start, size_t interpreter_size);

/*
 * If frame @index of the calling thread's @trace is of an interpreted method, writes its name, such
 * as "java.util.HashMap.get". It is async-signal-safe, and guards every read.
 */
bool hotspot_name_frame(const struct trace *trace, size_t index, struct guard *guard,
			char name[MAX_JAVA_NAME]);

/*
 * Turns "java/util/HashMap" into "java.util.HashMap". A class that the JVM made up loses the
 * numbers that differ from run to run: "App$$Lambda$14+0x00007f1c", which its signature has after a
 * dot.
 */
void hotspot_tidy_class_name(char *name);
