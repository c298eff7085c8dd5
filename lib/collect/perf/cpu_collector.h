/* cpu_collector.h - keeps a perf recording for as long as the session lasts. */
#pragma once

#include "supervise/collector.h"

/* perf.data and its successors. */
collector_constructor cpu_collector_new;

/* dwarf.data and its successors, for --call-graph smart. */
collector_constructor cpu_collector_new_second;
