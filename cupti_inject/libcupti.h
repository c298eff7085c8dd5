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

#define CUPTI_FUNCTIONS(X)                            \
	X(cuptiActivityDisable)                       \
	X(cuptiActivityEnable)                        \
	X(cuptiActivityConfigureUnifiedMemoryCounter) \
	X(cuptiActivityFlushAll)                      \
	X(cuptiActivityGetNextRecord)                 \
	X(cuptiActivityGetNumDroppedRecords)          \
	X(cuptiActivityRegisterCallbacks)             \
	X(cuptiActivityRegisterTimestampCallback)     \
	X(cuptiActivitySetAttribute)                  \
	X(cuptiEnableCallback)                        \
	X(cuptiGetCallbackName)                       \
	X(cuptiGetDeviceId)                           \
	X(cuptiGetGraphNodeId)                        \
	X(cuptiGetResultString)                       \
	X(cuptiGetVersion)                            \
	X(cuptiSubscribe)                             \
	X(cuptiUnsubscribe)

/* Well above the last callback id of any domain, which is the driver's 807 in CUDA 13.0. */
#define CALLBACK_ID_LIMIT 2048
#define CALLBACK_DOMAIN_LIMIT 16

struct cupti {
#define X(function) __typeof__(function) *(function);
	CUPTI_FUNCTIONS(X)
#undef X
	void *library;
	CUpti_SubscriberHandle subscriber;
	bool is_watched[CALLBACK_DOMAIN_LIMIT][CALLBACK_ID_LIMIT];
};

/* Filled by a libcupti_subscribe() that succeeds. */
extern struct cupti cupti;

/* A failure is recorded in the journal. */
bool libcupti_subscribe(CUpti_CallbackFunc callback);

/* Asks for a callback, and remembers that in cupti.is_watched. */
CUptiResult libcupti_watch(CUpti_CallbackDomain domain, CUpti_CallbackId id);

/* The name of @result, such as CUPTI_ERROR_NOT_INITIALIZED. */
const char *libcupti_error(CUptiResult result);
