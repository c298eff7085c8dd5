#include "base/cli.h"

#include <getopt.h>
#include <stdio.h>

#include "base/diag.h"
#include "base/number.h"
#include "base/output.h"

#define MAX_OPTIONS 96
#define HELP_COLUMN 30

/* getopt_long() returns this plus the option's place in the table. */
#define FIRST_LONG_CODE 256

static bool strict, wants_help, wants_version;

static const struct cli_option common_options[] = {
	CLI_FLAG("strict", 0, &strict, "exit 3 if anything was lost"),
	CLI_FLAG("help", 'h', &wants_help, "show this help"),
	CLI_FLAG("version", 0, &wants_version, "show the version"),
	{ 0 },
};

struct option_set {
	const struct cli_option *items[MAX_OPTIONS];
	size_t len;
};

const char *cli_store_flag(const struct cli_option *option, const char *text)
{
	(void)text;
	*(bool *)option->target = true;
	return NULL;
}

const char *cli_store_text(const struct cli_option *option, const char *text)
{
	*(const char **)option->target = text;
	return NULL;
}

const char *cli_store_word(const struct cli_option *option, const char *text)
{
	struct cli_words *words = option->target;

	vec_push(words, text);
	return NULL;
}

const char *cli_store_number(const struct cli_option *option, const char *text)
{
	return number_parse(slice_of(text), option->target) ? NULL : "a whole number";
}

const char *cli_store_real(const struct cli_option *option, const char *text)
{
	return number_parse_real(slice_of(text), option->target) ? NULL : "a number";
}

const char *cli_store_duration(const struct cli_option *option, const char *text)
{
	return number_parse_duration(slice_of(text), option->target)
		       ? NULL
		       : "a time such as 10, 1.5s, 200ms or 5m";
}

const char *cli_store_size(const struct cli_option *option, const char *text)
{
	return number_parse_size(slice_of(text), option->target) ? NULL
								 : "a size such as 500M or 2G";
}

const char *cli_store_choice(const struct cli_option *option, const char *text)
{
	struct slice choices = slice_of(option->metavar), choice;

	for (int index = 0; slice_split(&choices, '|', &choice); index++) {
		if (slice_equal(choice, slice_of(text))) {
			*(int *)option->target = index;
			return NULL;
		}
	}
	return option->metavar;
}

static void add_options(struct option_set *set, const struct cli_option *table)
{
	for (; table && table->name; table++) {
		if (set->len == MAX_OPTIONS)
			abort();
		set->items[set->len++] = table;
	}
}

static void print_option(struct output *out, const struct cli_option *option)
{
	SCOPED(buf) spelling = { 0 };

	if (option->letter)
		buf_printf(&spelling, "  -%c, --%s", option->letter, option->name);
	else
		buf_printf(&spelling, "      --%s", option->name);
	if (option->metavar)
		buf_printf(&spelling, " %s", option->metavar);
	if (spelling.len + 2 > HELP_COLUMN)
		buf_printf(&spelling, "\n%*s", HELP_COLUMN, "");
	output_printf(out, "%-*s%s\n", HELP_COLUMN, buf_string(&spelling), option->help);
}

/* The shell completions read the options and their choices from this text. */
static void print_help(struct output *out, const struct cli *cli, const struct option_set *set)
{
	output_printf(out, "Example: %s\n\n%s\n\n", cli->example, cli->summary);
	output_printf(out, "Usage: perfpipe %s [OPTION...] %s\n\n", cli->name,
		      cli->operands ? cli->operands : "");
	for (size_t i = 0; i < set->len; i++)
		print_option(out, set->items[i]);
	output_printf(out, "\nThe manual: man perfpipe-%s\n", cli->name);
}

static int answer_query(const struct cli *cli, const struct option_set *set)
{
	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");
	struct error err;

	if (wants_help)
		print_help(out, cli, set);
	else
		output_printf(out, "perfpipe %s %s\n", cli->name, PERFPIPE_VERSION);
	return output_finish(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}

static const struct cli_option *find_option(const struct option_set *set, int code)
{
	if (code >= FIRST_LONG_CODE)
		return set->items[code - FIRST_LONG_CODE];
	for (size_t i = 0; i < set->len; i++)
		if (code && set->items[i]->letter == code)
			return set->items[i];
	return NULL;
}

static _Noreturn void reject_option(const struct option_set *set, const char *word)
{
	const struct cli_option *option = find_option(set, optopt);

	if (option)
		cli_usage(option->metavar ? "--%s needs a value" : "--%s takes no value",
			  option->name);
	if (optopt)
		cli_usage("unknown option -%c", optopt);
	cli_usage("unknown option %s", word);
}

/* getopt_long() takes any unique prefix, which a later option could make ambiguous. */
static void require_full_name(const struct cli_option *option, char **argv)
{
	const char *word = argv[optind - 1 - (optarg == argv[optind - 1])];

	if (strcspn(word, "=") != strlen("--") + strlen(option->name))
		cli_usage("unknown option %s; did you mean --%s?", word, option->name);
}

static void store_options(const struct option_set *set, bool in_order, int argc, char **argv)
{
	struct option longs[MAX_OPTIONS + 1] = { 0 };
	SCOPED(buf) letters = { 0 };
	int code;

	buf_add(&letters, in_order ? SLICE("+:") : SLICE(":"));
	for (size_t i = 0; i < set->len; i++) {
		const struct cli_option *option = set->items[i];

		longs[i] = (struct option){ option->name, option->metavar != NULL, NULL,
					    FIRST_LONG_CODE + (int)i };
		if (option->letter)
			buf_printf(&letters, "%c%s", option->letter, option->metavar ? ":" : "");
	}
	while ((code = getopt_long(argc, argv, buf_string(&letters), longs, NULL)) != -1) {
		const struct cli_option *option = find_option(set, code);

		if (!option)
			reject_option(set, argv[optind - 1]);
		if (code >= FIRST_LONG_CODE)
			require_full_name(option, argv);

		const char *expected = option->store(option, optarg);

		if (expected)
			cli_usage("--%s: expected %s, not '%s'", option->name, expected, optarg);
	}
}

struct cli_operands cli_parse(const struct cli *cli, int argc, char **argv)
{
	struct option_set set = { 0 };

	diag_set_tool(cli->name);
	add_options(&set, cli->options);
	add_options(&set, common_options);
	store_options(&set, cli->runs_command, argc, argv);
	if (wants_help || wants_version)
		exit(answer_query(cli, &set));
	return (struct cli_operands){ argv + optind, (size_t)(argc - optind) };
}

struct cli_operands cli_or_stdin(struct cli_operands files)
{
	static char *just_stdin[] = { "-", NULL };

	return files.len ? files : (struct cli_operands){ just_stdin, 1 };
}

void cli_usage(const char *format, ...)
{
	char complaint[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(complaint, sizeof(complaint), format, args);
	va_end(args);
	diag_print("%s (see `perfpipe %s --help`)", complaint, diag_tool());

	/* Nothing has been written yet, and what the options hold is no leak. */
	_exit(EXIT_USAGE);
}

int cli_fail(const struct error *err)
{
	diag_print("%s", err->message);
	return EXIT_FAILURE;
}

bool cli_is_strict(void)
{
	return strict;
}

int cli_done(void)
{
	return strict && diag_saw_loss() ? EXIT_LOSS : EXIT_SUCCESS;
}
