/* cpu_collector.h - keeps a perf recording for as long as the session lasts. */
#pragma once

#include "supervise/collector.h"

/* perf.data and its successors. */
collector_constructor cpu_collector_new;

/* dwarf.data for --call-graph smart, or fp.data for Go, and their successors. */
collector_constructor cpu_collector_new_second;
