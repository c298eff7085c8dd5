/* wait_reason.h - the marker frames that end the stack of a wait, and say what it was for. */
#pragma once

#define WAIT_SLEEP "[sleep]"
#define WAIT_LOCK "[lock]" /* also a condition variable, a semaphore or another thread's end */
#define WAIT_GIL "[GIL]"
#define WAIT_DISK "[disk]"
#define WAIT_NETWORK "[network]" /* any socket */
#define WAIT_PIPE "[pipe]"
#define WAIT_TERMINAL "[terminal]"
#define WAIT_CHILD "[child]"
#define WAIT_GPU "[GPU]"
#define WAIT_RUNNABLE "[runnable]" /* it could have run, but no CPU was free */
#define WAIT_POLL "[poll]"	   /* on descriptors of another kind, such as an eventfd */
#define WAIT_SIGNAL "[signal]"
#define WAIT_PAGE_FAULT "[page fault]"
#define WAIT_STOPPED "[stopped]" /* by SIGSTOP or a debugger */
#define WAIT_OTHER "[other wait]"
