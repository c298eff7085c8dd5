/* process_collector.h - notes each recorded process's command line, container and symbols. */
#pragma once

#include "supervise/collector.h"

collector_constructor process_collector_new;
