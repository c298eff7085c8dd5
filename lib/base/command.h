/* command.h - runs another program, and reads what it writes. */
#pragma once

#include <sys/types.h>

#include "base/input.h"
#include "base/listing.h"

#define COMMAND_EXTRA_FD 3

/* Zeroed is empty. Fill in what is wanted, then call command_start(). */
struct command {
	struct listing argv;	 /* see command_add() */
	struct listing settings; /* of the environment: NAME=VALUE sets and NAME unsets */
	const char *directory;	 /* to run in */
	int extra_fd;		 /* if not 0, the program gets it as COMMAND_EXTRA_FD */
	bool leads_group;	 /* it and its children are stopped and waited for as one */
	bool drops_stderr;

	pid_t pid;
	struct input *output;
};

/* Stops the program if it is still running. */
void command_fini(struct command *command);

/* Starts the arguments with the path of one of perfpipe's own programs. */
void command_add_stage(struct command *command, const char *name);
PRINTF_LIKE(2, 3) void command_add(struct command *command, const char *format, ...);

/* The program is told to stop if this process dies. Its output is called @name in messages. */
bool command_start(struct command *command, const char *name, struct error *err);

/* Closes the output and waits. Returns the status as a shell gives it: 128 + N for a signal. */
int command_wait(struct command *command);

/* "was killed by SIGKILL" or "failed with status 1". The caller frees it. */
char *command_describe_end(int status);
