/* cli.h - options, --help and exit statuses, the same in every tool. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum { EXIT_USAGE = 2, EXIT_LOSS = 3 };

struct cli_words {
	const char **items;
	size_t len;
	size_t cap;
};

/* Build these with the macros below. A table ends with { 0 }. */
struct cli_option {
	const char *name;
	char letter; /* or 0 */
	const char *metavar;
	const char *help;
	/* Stores @text (NULL for a flag) in @target, or returns what a good value looks like. */
	const char *(*store)(const struct cli_option *option, const char *text);
	void *target;
};

#define CLI_TYPED(type, target) _Generic((target), __typeof__(type) * : (target))
#define CLI_FLAG(name, letter, target, help)                                      \
	{                                                                         \
		name, letter, NULL, help, cli_store_flag, CLI_TYPED(bool, target) \
	}
#define CLI_TEXT(name, letter, metavar, target, help)                                        \
	{                                                                                    \
		name, letter, metavar, help, cli_store_text, CLI_TYPED(const char *, target) \
	}
/* May be given many times. */
#define CLI_WORDS(name, letter, metavar, target, help)                                           \
	{                                                                                        \
		name, letter, metavar, help, cli_store_word, CLI_TYPED(struct cli_words, target) \
	}
#define CLI_NUMBER(name, letter, metavar, target, help)                                    \
	{                                                                                  \
		name, letter, metavar, help, cli_store_number, CLI_TYPED(uint64_t, target) \
	}
#define CLI_REAL(name, letter, metavar, target, help)                                  \
	{                                                                              \
		name, letter, metavar, help, cli_store_real, CLI_TYPED(double, target) \
	}
#define CLI_DURATION(name, letter, metavar, target_ns, help)                                   \
	{                                                                                      \
		name, letter, metavar, help, cli_store_duration, CLI_TYPED(int64_t, target_ns) \
	}
#define CLI_SIZE(name, letter, metavar, target, help)                                    \
	{                                                                                \
		name, letter, metavar, help, cli_store_size, CLI_TYPED(uint64_t, target) \
	}
/* @choices is "a|b|c"; the int, or enum, becomes 0, 1 or 2. */
#define CLI_CHOICE(name, letter, choices, target, help)               \
	{                                                             \
		name, letter, choices, help, cli_store_choice, target \
	}

const char *cli_store_flag(const struct cli_option *option, const char *text);
const char *cli_store_text(const struct cli_option *option, const char *text);
const char *cli_store_word(const struct cli_option *option, const char *text);
const char *cli_store_number(const struct cli_option *option, const char *text);
const char *cli_store_real(const struct cli_option *option, const char *text);
const char *cli_store_duration(const struct cli_option *option, const char *text);
const char *cli_store_size(const struct cli_option *option, const char *text);
const char *cli_store_choice(const struct cli_option *option, const char *text);

struct cli {
	const char *name;
	const char *example; /* a real pipeline; --help opens with it */
	const char *summary;
	const char *operands; /* "[FILE...]" */
	const struct cli_option *options;
	bool runs_command; /* options stop at the first operand */
};

/* Both the operands and the array end with NULL. */
struct cli_operands {
	char **items;
	size_t len;
};

/* Stores the options. It adds --help, --version and --strict, and exits on those or on bad usage.
 */
struct cli_operands cli_parse(const struct cli *cli, int argc, char **argv);

/* The operands, or just "-" if there are none. */
struct cli_operands cli_or_stdin(struct cli_operands files);

/* Prints the complaint and exits 2. */
PRINTF_LIKE(1, 2) _Noreturn void cli_usage(const char *format, ...);

/* Prints @err and returns 1. */
int cli_fail(const struct error *err);

bool cli_is_strict(void);

/* main()'s status after the work is done: 0, or 3 if something was lost under --strict. */
int cli_done(void);
