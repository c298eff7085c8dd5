/* random.h - the same random numbers on every run, or others with $SEED. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

/* splitmix64. */
static inline uint64_t random_bits(void)
{
	static uint64_t state;
	const char *seed = state ? NULL : getenv("SEED");

	state += seed ? strtoull(seed, NULL, 10) << 32 : 0;

	uint64_t bits = state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

static inline uint64_t random_below(uint64_t limit)
{
	return random_bits() % limit;
}

/* A number that is as likely to be of one length as of another. */
static inline uint64_t random_magnitude(void)
{
	return random_bits() >> random_below(64);
}
