/*
 * Built twice, with different NAME and FRAME_BYTES. Both builds have their call at one offset, so
 * when one is loaded where the other was, a remembered unwind rule or name would be wrong.
 */
#ifndef NAME
#define NAME in_small
#define FRAME_BYTES 256
#endif

void NAME(void (*callback)(void));

void NAME(void (*callback)(void))
{
	char frame[FRAME_BYTES];

	__asm__ volatile("" : : "r"(frame) : "memory");
	callback();
}
