/* wait_collector.h - records the time that threads are off the CPU into wait/: docs/waiting.md. */
#pragma once

#include "supervise/collector.h"

collector_constructor wait_collector_new;
