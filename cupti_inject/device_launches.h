/*
 * device_launches.h - work that the GPU launches itself, which CUPTI does not report.
 *
 * A kernel can launch kernels (dynamic parallelism) or graphs. Nothing tells when it does, but the
 * program shows beforehand that it can. That is recorded as a loss, and the time from then on as
 * unseen, so that none of it is taken for idle.
 */
#pragma once

#include <cupti_callbacks.h>

#include "guest/guest.h"

/* These two take the journal's lock. */
void device_launches_check_module(const CUpti_ModuleResourceData *module);
void device_launches_check_graph(const CUpti_CallbackData *instantiation);

/* Adds the unseen time since the last call. Needs the journal's lock. */
void device_launches_report(void);
