/* cuda_collector.h - has CUDA load the injection library into the command, which does the rest. */
#pragma once

#include "record/collector.h"
#include "record/doctor.h"

#define CUDA_INJECTION_LIBRARY "lib/perfpipe/libperfpipe_cupti.so"

collector_constructor cuda_collector_new;
doctor_check cuda_check;
