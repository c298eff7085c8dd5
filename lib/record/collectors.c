/* collectors.c - the list of collectors, and of what doctor checks for them. */
#include "record/collector.h"
#include "record/doctor.h"

collector_constructor *const collector_constructors[] = {
	NULL,
};

doctor_check *const doctor_checks[] = {
	NULL,
};
