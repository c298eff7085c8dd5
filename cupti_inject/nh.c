#include "cupti_inject/nh.h"

#include "guest/hash.h"

uint64_t nh_salts[NH_MAX_WORDS];

void nh_start(void)
{
	for (uint64_t i = 0; i < NH_MAX_WORDS; i++)
		nh_salts[i] = XXH3_64bits(&i, sizeof(i));
}
