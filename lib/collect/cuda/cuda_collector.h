/* cuda_collector.h - has CUDA load the injection library into the command, which does the rest. */
#pragma once

#include "collect/doctor.h"
#include "supervise/collector.h"

#define CUDA_INJECTION_LIBRARY "lib/perfpipe/libperfpipe_cupti.so"

collector_constructor cuda_collector_new;
doctor_check cuda_check;
