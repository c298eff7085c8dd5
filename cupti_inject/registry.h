/* registry.h - the names that a program registers with NVTX, which has no call to give one back. */
#pragma once

/* A copy of @name, cut as a range's is, that lasts for good. NULL when there is no room left. */
const char *registry_keep(const char *name);
