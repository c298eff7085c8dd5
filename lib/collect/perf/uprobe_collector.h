/*
 * uprobe_collector.h - launch stacks as the kernel takes them, in launches.data.
 *
 * If it cannot work it leaves no such file, and the report uses the library's own stacks.
 */
#pragma once

#include "collect/doctor.h"
#include "supervise/collector.h"

collector_constructor uprobe_collector_new;
doctor_check uprobe_check;
