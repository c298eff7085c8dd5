/* census_collector.h - looks at each recorded process, for its container and the symbols to save.
 */
#pragma once

#include "supervise/collector.h"

collector_constructor census_collector_new;
