/*
 * The calls that wait with a signal mask of their own. A thread can block the sampler's signal
 * unseen, as by setcontext(). One is then pending, and would end such a wait as soon as it began.
 * So there it stays blocked. Otherwise each of these is a jump, and leaves no frame on the stack.
 */
#undef _FORTIFY_SOURCE /* which defines ppoll() inline */

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "sampler_inject/interpose.h"
#include "sampler_inject/process.h"
#include "sampler_inject/signals.h"

static bool would_unblock(const sigset_t *mask)
{
	return mask && process_is_sampled() && !sigismember(mask, SAMPLE_SIGNAL) &&
	       signals_are_blocked();
}

/* Defines @name, whose @parameters include one that is called mask. Their names follow. */
#define KEEPS_SIGNAL_BLOCKED(name, parameters, ...)                                      \
	INTERPOSES(name)                                                                 \
	__attribute__((noinline)) static int name##_blocked parameters                   \
	{                                                                                \
		sigset_t copy = *mask;                                                   \
                                                                                         \
		sigaddset(&copy, SAMPLE_SIGNAL);                                         \
		mask = &copy;                                                            \
		return NEXT(name)(__VA_ARGS__);                                          \
	}                                                                                \
	EXPORTED int name parameters                                                     \
	{                                                                                \
		return (would_unblock(mask) ? name##_blocked : NEXT(name))(__VA_ARGS__); \
	}

/* What _FORTIFY_SOURCE makes of ppoll(). */
int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t size);

/* clang-format off */
KEEPS_SIGNAL_BLOCKED(sigsuspend, (const sigset_t *mask), mask)
KEEPS_SIGNAL_BLOCKED(ppoll,
	(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask),
	fds, count, timeout, mask)
KEEPS_SIGNAL_BLOCKED(__ppoll_chk,
	(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask,
	 size_t size),
	fds, count, timeout, mask, size)
KEEPS_SIGNAL_BLOCKED(pselect,
	(int count, fd_set *reads, fd_set *writes, fd_set *errors, const struct timespec *timeout,
	 const sigset_t *mask),
	count, reads, writes, errors, timeout, mask)
KEEPS_SIGNAL_BLOCKED(epoll_pwait,
	(int fd, struct epoll_event *events, int count, int timeout_ms, const sigset_t *mask),
	fd, events, count, timeout_ms, mask)
#if __GLIBC_PREREQ(2, 35)
KEEPS_SIGNAL_BLOCKED(epoll_pwait2,
	(int fd, struct epoll_event *events, int count, const struct timespec *timeout,
	 const sigset_t *mask),
	fd, events, count, timeout, mask)
#endif
/* clang-format on */
