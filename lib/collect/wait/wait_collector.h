/* wait_collector.h - records the time that threads are off the CPU into wait/: docs/waiting.md. */
#pragma once

#include "collect/doctor.h"
#include "supervise/collector.h"

collector_constructor wait_collector_new;
doctor_check wait_check;
