#include "collect/wait/reason.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "collect/wait/python_stack.h"
#include "stream/wait_reason.h"

#define MOST_DESCRIPTORS 16 /* that are looked at, of one call */
#define MEMO_NS (250 * NS_PER_MS)

/* Newer than some of the C libraries that this builds with. */
#define NR_EPOLL_PWAIT2 441
#define NR_FUTEX_WAITV 449
#define NR_FUTEX_WAIT 455

/* Of a wait on several descriptors, the last kind here names it. */
enum fd_kind {
	FD_NONE,
	FD_DISK,
	FD_PIPE,
	FD_TIMER,
	FD_CHILD,
	FD_OTHER,
	FD_TERMINAL,
	FD_SOCKET,
	FD_GPU
};

static const char *const fd_reasons[] = {
	[FD_NONE] = WAIT_SLEEP,	       [FD_DISK] = WAIT_DISK,	   [FD_PIPE] = WAIT_PIPE,
	[FD_TIMER] = WAIT_SLEEP,       [FD_CHILD] = WAIT_CHILD,	   [FD_OTHER] = WAIT_POLL,
	[FD_TERMINAL] = WAIT_TERMINAL, [FD_SOCKET] = WAIT_NETWORK, [FD_GPU] = WAIT_GPU,
};

/* The link is read and not followed, as the file's own file system may be what has stalled. */
static struct slice link_of(pid_t tid, uint64_t fd, char text[static 64])
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)fd);

	ssize_t len = readlink(path, text, 64);

	return (struct slice){ text, len > 0 ? (size_t)len : 0 };
}

static bool is_fifo(pid_t tid, uint64_t fd)
{
	struct statx status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)fd);
	return !statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) &&
	       S_ISFIFO(status.stx_mode);
}

static enum fd_kind kind_of(pid_t tid, uint64_t fd)
{
	static const struct {
		const char *prefix;
		enum fd_kind kind;
	} kinds[] = {
		{ "socket:", FD_SOCKET },
		{ "pipe:", FD_PIPE },
		{ "anon_inode:[timerfd]", FD_TIMER },
		{ "anon_inode:[pidfd]", FD_CHILD },
		{ "/dev/nvidia", FD_GPU },
		{ "/dev/pts/", FD_TERMINAL },
		{ "/dev/ptmx", FD_TERMINAL },
		{ "/dev/tty", FD_TERMINAL },
	};
	char text[64];
	struct slice link = link_of(tid, fd, text);

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (slice_starts_with(link, slice_of(kinds[i].prefix)))
			return kinds[i].kind;
	if (!slice_starts_with(link, SLICE("/")))
		return FD_OTHER;
	return is_fifo(tid, fd) ? FD_PIPE : FD_DISK;
}

static void consider(enum fd_kind *kind, enum fd_kind other)
{
	*kind = MAX(*kind, other);
}

static enum fd_kind kind_of_poll(const struct target *target, uint64_t address, uint64_t count)
{
	struct pollfd fds[MOST_DESCRIPTORS];
	enum fd_kind kind = FD_NONE;

	count = MIN(count, MOST_DESCRIPTORS);
	if (count && !target_read(target, address, fds, count * sizeof(*fds)))
		return FD_OTHER;
	for (size_t i = 0; i < count; i++)
		if (fds[i].fd >= 0)
			consider(&kind, kind_of(target->tid, (uint64_t)fds[i].fd));
	return kind;
}

static enum fd_kind kind_of_select(const struct target *target, const uint64_t *arguments)
{
	size_t count = MIN((uint32_t)arguments[0], FD_SETSIZE), seen = 0;
	enum fd_kind kind = FD_NONE;

	for (size_t i = 1; i <= 2; i++) {
		fd_set set = { 0 };

		if (arguments[i])
			target_read(target, arguments[i], &set, (count + 7) / 8);
		for (size_t fd = 0; fd < count; fd++)
			if (FD_ISSET(fd, &set) && seen++ < MOST_DESCRIPTORS)
				consider(&kind, kind_of(target->tid, fd));
	}
	return kind;
}

static uint64_t socket_inode(pid_t tid, uint64_t fd)
{
	char text[64];
	struct slice link = link_of(tid, fd, text);
	uint64_t inode;

	return slice_strip_prefix(&link, SLICE("socket:[")) &&
			       slice_strip_suffix(&link, SLICE("]")) && number_parse(link, &inode)
		       ? inode
		       : 0;
}

/*
 * asyncio and libevent wake themselves through a socketpair, which is no reason to say "network".
 * Its ends were made together, and the process has both.
 */
static bool is_own_socketpair(pid_t tid, uint64_t fd)
{
	char path[64], protocol[16] = "";

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)fd);
	return socket_inode(tid, fd + 1) == socket_inode(tid, fd) + 1 &&
	       getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0 &&
	       slice_starts_with(slice_of(protocol), SLICE("UNIX"));
}

/* Its fdinfo has a line "tfd: FD events: ..." for each member. */
static enum fd_kind kind_of_epoll(pid_t tid, uint64_t epoll_fd)
{
	char text[MOST_DESCRIPTORS * 128];

	snprintf(text, sizeof(text), "/proc/%d/fdinfo/%d", tid, (int)epoll_fd);

	AUTO_CLOSE int info = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t got = read(info, text, sizeof(text));
	enum fd_kind kind = got > 0 ? FD_NONE : FD_OTHER;
	struct slice rest = { text, got > 0 ? (size_t)got : 0 }, line, number;
	uint64_t fd;

	while (kind < FD_SOCKET && slice_split(&rest, '\n', &line)) {
		if (!slice_strip_prefix(&line, SLICE("tfd:")))
			continue;
		line = slice_trim(line);
		if (!slice_split(&line, ' ', &number) || !number_parse(number, &fd))
			continue;

		enum fd_kind member = kind_of(tid, fd);

		consider(&kind,
			 member == FD_SOCKET && is_own_socketpair(tid, fd) ? FD_OTHER : member);
	}
	return kind;
}

static const char *reason_of_epoll(pid_t tid, const struct blocked_call *call,
				   struct epoll_memo *memo)
{
	int64_t now_ns = clock_now_ns();

	if (memo->fd != call->arguments[0] || memo->sp != call->sp || now_ns >= memo->expires_ns)
		*memo = (struct epoll_memo){ call->arguments[0], call->sp, now_ns + MEMO_NS,
					     fd_reasons[kind_of_epoll(tid, call->arguments[0])] };
	return memo->reason;
}

/* splice() and its like have two ends, of which the slower kind is taken to be the cause. */
static const char *reason_of_transfer(pid_t tid, uint64_t one, uint64_t other)
{
	enum fd_kind kind = kind_of(tid, one);

	consider(&kind, kind_of(tid, other));
	return fd_reasons[kind];
}

static const char *reason_by_state(pid_t tid, const struct blocked_call *call)
{
	struct thread_status status = { 0 };

	proc_thread_status(tid, &status);
	if (status.state == 'T' || status.state == 't')
		return WAIT_STOPPED;
	if (call->number == NO_SYSCALL)
		return WAIT_PAGE_FAULT;
	/* Nearly all the other calls that block briefly, or cannot be interrupted, are on files. */
	return status.state == 'S' ? WAIT_OTHER : WAIT_DISK;
}

/* x86-64 has older forms of some calls, which newer processors do without. */
static int64_t generic_call(int64_t number)
{
#ifdef SYS_poll
	static const int64_t forms[][2] = {
		{ SYS_poll, SYS_ppoll },
		{ SYS_select, SYS_pselect6 },
		{ SYS_epoll_wait, SYS_epoll_pwait },
		{ SYS_pause, SYS_rt_sigsuspend },
		{ SYS_vfork, SYS_clone },
	};

	for (size_t i = 0; i < ARRAY_LEN(forms); i++)
		if (number == forms[i][0])
			return forms[i][1];
#endif
	return number;
}

const char *reason_of_call(const struct target *target, const struct blocked_call *call,
			   struct epoll_memo *memo)
{
	const uint64_t *arguments = call->arguments;

	/* A 32-bit process numbers its calls otherwise. */
	if (call->sp <= UINT32_MAX && call->ip <= UINT32_MAX)
		return WAIT_OTHER;
	/* clang-format off */
	switch (generic_call(call->number)) {
	case SYS_nanosleep: case SYS_clock_nanosleep:
		return WAIT_SLEEP;
	case SYS_futex: case NR_FUTEX_WAIT:
		return python_is_gil(target, arguments[0]) ? WAIT_GIL : WAIT_LOCK;
	case NR_FUTEX_WAITV: case SYS_semop: case SYS_semtimedop: case SYS_flock: case SYS_fcntl:
	/* These wait for the lock on the address space. */
	case SYS_mmap: case SYS_munmap: case SYS_mremap: case SYS_mprotect: case SYS_brk:
	case SYS_madvise:
		return WAIT_LOCK;
	case SYS_wait4: case SYS_waitid: case SYS_clone: case SYS_clone3:
		return WAIT_CHILD;
	case SYS_rt_sigsuspend: case SYS_rt_sigtimedwait:
		return WAIT_SIGNAL;
	case SYS_accept: case SYS_accept4: case SYS_connect: case SYS_recvfrom: case SYS_recvmsg:
	case SYS_recvmmsg: case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg:
		return WAIT_NETWORK;
	case SYS_msgrcv: case SYS_msgsnd: case SYS_mq_timedreceive: case SYS_mq_timedsend:
	case SYS_vmsplice: case SYS_tee:
		return WAIT_PIPE;
	case SYS_fsync: case SYS_fdatasync: case SYS_sync: case SYS_syncfs: case SYS_msync:
	case SYS_sync_file_range: case SYS_pread64: case SYS_pwrite64: case SYS_preadv:
	case SYS_pwritev: case SYS_io_getevents: case SYS_io_pgetevents: case SYS_copy_file_range:
		return WAIT_DISK;
	case SYS_read: case SYS_readv: case SYS_preadv2: case SYS_write: case SYS_writev:
	case SYS_pwritev2: case SYS_ioctl:
		return fd_reasons[kind_of(target->tid, arguments[0])];
	case SYS_sendfile:
		return reason_of_transfer(target->tid, arguments[0], arguments[1]);
	case SYS_splice:
		return reason_of_transfer(target->tid, arguments[0], arguments[2]);
	case SYS_ppoll:
		return fd_reasons[kind_of_poll(target, arguments[0], (uint32_t)arguments[1])];
	case SYS_pselect6:
		return fd_reasons[kind_of_select(target, arguments)];
	case SYS_epoll_pwait: case NR_EPOLL_PWAIT2:
		return reason_of_epoll(target->tid, call, memo);
	case SYS_io_uring_enter:
		return WAIT_POLL;
	default:
		return reason_by_state(target->tid, call);
	}
	/* clang-format on */
}
