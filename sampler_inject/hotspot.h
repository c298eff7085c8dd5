/* hotspot.h - finds HotSpot's layout, in the tables that libjvm exports for debuggers. */
#pragma once

#include "guest/hotspot_layout.h"
#include "guest/trace.h"

/* The JVM has generated its interpreter. Without the tables, no frame will have a name. */
void hotspot_init(uintptr_t interpreter_start, size_t interpreter_size);

/*
 * If frame @index of the calling thread's @trace is of an interpreted method, writes its name. It
 * is async-signal-safe, and guards every read.
 */
bool hotspot_name_frame(const struct trace *trace, size_t index, struct guard *guard,
			char name[MAX_JAVA_NAME]);
