/* losses.h - what a profile lost, for formats that have room for remarks. */
#pragma once

#include "base/output.h"
#include "view/profile.h"

/* Writes a JSON array with a sentence for each loss. */
void json_losses(struct output *out, const struct profile *profile);
