/* collectors.c - the list of collectors, and of what doctor checks for them. */
#include "collect/cpu_time/cpu_time_collector.h"
#include "collect/cuda/cuda_collector.h"
#include "collect/disk_collector.h"
#include "collect/perf/cpu_collector.h"
#include "collect/perf/cpu_doctor.h"
#include "collect/perf/uprobe_collector.h"
#include "collect/power/power_collector.h"
#include "collect/process_collector.h"
#include "collect/runtime/runtime_collector.h"
#include "collect/sampler/sampler_collector.h"
#include "collect/wait/wait_collector.h"

collector_constructor *const collector_constructors[] = {
	disk_collector_new,	/* before any of them opens a file */
	cpu_time_collector_new, /* next, as it tells the others of new processes */
	cpu_collector_new,	cpu_collector_new_second, cuda_collector_new,
	uprobe_collector_new, /* after CUDA's, whose folder it looks for */
	power_collector_new,	runtime_collector_new,	  wait_collector_new,
	process_collector_new,	sampler_collector_new,	  NULL,
};

doctor_check *const doctor_checks[] = {
	cpu_check,    sampler_check, wait_check,    cuda_check,
	uprobe_check, power_check,   runtime_check, NULL,
};
