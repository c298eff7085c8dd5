/* cpu_time_collector.h - what the kernel charged each process, in cpu-time.pp, for balance. */
#pragma once

#include "supervise/collector.h"

collector_constructor cpu_time_collector_new;
