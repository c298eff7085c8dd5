/*
 * nh.h - UMAC's NH hash: a sum of products of pairs of words, each added to a random number of its
 * place. Two inputs have one sum with a chance of 2^-64. It takes a quarter of the time of XXH3.
 */
#pragma once

#include "guest/guest.h"

#define NH_MAX_WORDS 5200

extern uint64_t nh_salts[NH_MAX_WORDS];

/* Comes before the rest. */
void nh_start(void);

/* The term of the two words at @place, which is even. */
static inline unsigned __int128 nh_pair(uint64_t first, uint64_t second, size_t place)
{
	return (unsigned __int128)(first + nh_salts[place]) * (second + nh_salts[place + 1]);
}

/* @count is even. */
static inline unsigned __int128 nh_words(const uint64_t *words, size_t count)
{
	unsigned __int128 sum = 0;

	for (size_t i = 0; i < count; i += 2)
		sum += nh_pair(words[i], words[i + 1], i);
	return sum;
}
