/* calls.h - the driver's calls: which are watched, and what each of them is recorded as. */
#pragma once

#include <cupti_callbacks.h>

#include "guest/guest.h"

/* Asks CUPTI for the callbacks of calls_on_callback(). A failure is recorded in the journal. */
void calls_start(void);

/* Called on the program's thread, as it enters the driver's function @id and as it leaves. */
void calls_on_callback(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Of the newest call that may have launched work. */
uint32_t calls_last_correlation(void);

/* The flushing thread is gone, and the caller runs exit handlers. Each call is now written at once.
 */
void calls_expect_late_ones(void);
