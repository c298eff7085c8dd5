/* data.h - the profile as the JSON that script/profile.js reads. */
#pragma once

#include "view/page/flame.h"

/* @flame has samples, whose paths this sorts. */
void page_write_data(const struct flame *flame, struct output *out);
