/* data.h - the profile as the JSON that script/profile.js reads. */
#pragma once

#include "view/page/flame.h"

/* Sorts the paths of the samples of @flame, so it can be done only once. */
void page_write_data(const struct flame *flame, struct output *out);
