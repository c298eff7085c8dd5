/*
 * libcupti.h - finds CUPTI and subscribes to it.
 *
 * CUPTI is never linked: frameworks ship their own copy, and an older one that was loaded first
 * would stop them from starting.
 */
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>

#include "guest/guest.h"

#define CUPTI_FUNCTIONS(X)                        \
	X(cuptiActivityEnable)                    \
	X(cuptiActivityFlushAll)                  \
	X(cuptiActivityGetNextRecord)             \
	X(cuptiActivityGetNumDroppedRecords)      \
	X(cuptiActivityRegisterCallbacks)         \
	X(cuptiActivityRegisterTimestampCallback) \
	X(cuptiEnableCallback)                    \
	X(cuptiGetCallbackName)                   \
	X(cuptiGetResultString)                   \
	X(cuptiGetVersion)                        \
	X(cuptiSubscribe)                         \
	X(cuptiUnsubscribe)

struct cupti {
#define X(function) __typeof__(function) *(function);
	CUPTI_FUNCTIONS(X)
#undef X
	CUpti_SubscriberHandle subscriber;
};

/* Filled by a libcupti_subscribe() that succeeds. */
extern struct cupti cupti;

/* A failure is recorded in the journal. */
bool libcupti_subscribe(CUpti_CallbackFunc callback);

/* The name of @result, such as CUPTI_ERROR_NOT_INITIALIZED. */
const char *libcupti_error(CUptiResult result);
