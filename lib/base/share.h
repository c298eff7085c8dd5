/* share.h - deals a whole number out in proportion, so that the shares add up to it exactly. */
#pragma once

#include <stdint.h>

/* Set the first two. Each share is rounded by what is left, so the error never builds up. */
struct share {
	uint64_t amount; /* still to deal out */
	uint64_t parts;	 /* the sum of the parts that are still to come */
};

static inline uint64_t share_take(struct share *share, uint64_t part)
{
	uint64_t taken = share->amount;

	if (part < share->parts) {
		taken = (uint64_t)(((unsigned __int128)taken * part + share->parts / 2) /
				   share->parts);
		share->parts -= part;
	} else {
		share->parts = 0;
	}
	share->amount -= taken;
	return taken;
}
