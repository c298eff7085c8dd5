/* punctual.h - for a thread that looks at another process, and must do so when it meant to. */
#pragma once

/*
 * One that wakes on a busy CPU waits for the next chance to run, which is often the program's next
 * system call, and then sees the program there. From Linux 6.12, asking for a short time slice lets
 * it in at once and gives it no more time. Older kernels ignore the request. Children inherit it.
 */
void ask_for_prompt_wakeups(void);
