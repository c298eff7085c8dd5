/* census_collector.h - looks at each recorded process, for its container and its keepsakes. */
#pragma once

#include "record/collector.h"

collector_constructor census_collector_new;
