/* runtime_collector.h - gets the function names of Ruby, Java, Node and attached Pythons. */
#pragma once

#include "collect/doctor.h"
#include "supervise/collector.h"

collector_constructor runtime_collector_new;

/* Which of the profilers are installed, and whether they will be let in. */
doctor_check runtime_check;
