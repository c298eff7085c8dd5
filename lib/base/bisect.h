/* bisect.h - binary search in a sorted VEC, or in anything else with items and len. */
#pragma once

#include <stddef.h>

/*
 * How many of the first items meet @is_before, which names the item as @item:
 * `vec_bisect(&samples, sample, sample->time_ns < now_ns)`. No later item may meet it.
 */
#define vec_bisect(vec, item, is_before)                                         \
	({                                                                       \
		size_t low_ = 0, high_ = (vec)->len;                             \
		while (low_ < high_) {                                           \
			size_t middle_ = low_ + (high_ - low_) / 2;              \
			__typeof__((vec)->items)(item) = &(vec)->items[middle_]; \
			if (is_before)                                           \
				low_ = middle_ + 1;                              \
			else                                                     \
				high_ = middle_;                                 \
		}                                                                \
		low_;                                                            \
	})
