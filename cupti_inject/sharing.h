/* sharing.h - lets a profiler inside the program, such as torch.profiler, use CUPTI beside us. */
#pragma once

#include <cupti_activity.h>

#include "guest/guest.h"

/* Needs libcupti_subscribe(). From now on, the program's calls of CUPTI come to this library. */
void sharing_start(void);

/* Passes a callback on, if the other profiler has asked for it. */
void sharing_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

/* Copies those of a buffer's records that the other profiler has asked for to its own buffer. */
void sharing_on_records(uint8_t *bytes, size_t used);
