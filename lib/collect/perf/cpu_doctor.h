/* cpu_doctor.h - doctor's checks of perf and of the kernel. */
#pragma once

#include "collect/doctor.h"

doctor_check cpu_check;
