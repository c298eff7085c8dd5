/* launch.h - records each call that gives the GPU work, with the stack that made it. */
#pragma once

#include "guest/guest.h"

/* Whether the driver function named @api launches, copies or sets memory. */
bool launch_is_api(const char *api);

/* Called on the launching thread, before the driver does the work. @api_id stands for @api. */
void launch_record(uint32_t correlation, uint32_t api_id, const char *api);
