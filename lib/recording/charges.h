/*
 * charges.h - cpu-time.pp, in which perfrec keeps the CPU time that the kernel charged.
 *
 * It is a stream with one or two samples for each process. Their weights are nanoseconds, and their
 * one frame says where the time was spent. What no single process is known to have used has no pid.
 */
#pragma once

#include "recording/recording.h"

#define CHARGES_EVENT "cpu-time"

#define CHARGED_IN_KERNEL "kernel"
#define CHARGED_OTHERWISE "user or unknown"
