/* power_collector.h - runs `perfpipe power` from before the first run until after the last. */
#pragma once

#include "collect/doctor.h"
#include "supervise/collector.h"

collector_constructor power_collector_new;
doctor_check power_check;
