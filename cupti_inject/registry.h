/* registry.h - names that last for good: those registered with NVTX, and those of autograd nodes.
 */
#pragma once

/* A copy of @name, cut as a range's is, that lasts for good. NULL when there is no room left. */
const char *registry_keep(const char *name);
