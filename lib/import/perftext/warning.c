#include "import/perftext/warning.h"

#include <ctype.h>

#include "base/mem.h"

enum { BLANK = 1 << 0, LOSS = 1 << 1, AFTER_ANY = 1 << 2 };

/* A line is known by how it starts and ends. With AFTER_ANY, a path or a number comes first. */
struct pattern {
	struct slice start, end;
	unsigned flags;
};

#define PATTERN(start, end, flags)                                            \
	{                                                                     \
		{ start, sizeof(start) - 1 }, { end, sizeof(end) - 1 }, flags \
	}

/* From util/session.c, map.c, srcline.c and symbol.c in perf, and from addr2line. */
static const struct pattern patterns[] = {
	PATTERN("Warning:", "Warning:", 0),
	PATTERN("Processed ", " chunks!", BLANK | LOSS),
	PATTERN("Check IO/CPU", " overload!", BLANK),
	PATTERN("Processed ", "%!", BLANK | LOSS),
	PATTERN("AUX data ", "!", BLANK),
	PATTERN("Found ", " unknown events!", BLANK),
	PATTERN("Is this an older tool", " recent tool?", BLANK),
	PATTERN("If that is not the case", "kernel.org.", BLANK),
	PATTERN("Found invalid", " callchains!", BLANK),
	PATTERN(" out of ", " discarded for this reason.", AFTER_ANY | BLANK | LOSS),
	PATTERN("Consider reporting to", "kernel.org.", BLANK),
	PATTERN(" samples with id", " not present in the header", AFTER_ANY | LOSS),
	PATTERN(" unprocessable", " samples recorded.", AFTER_ANY | LOSS),
	PATTERN("Do you have a KVM guest", "'perf kvm'?", 0),
	PATTERN(" out of order", " events recorded.", AFTER_ANY),
	PATTERN("Failed to open ", ", continuing without symbols", 0),
	PATTERN(" with build id ", ", continuing without symbols", AFTER_ANY),
	PATTERN("No kallsyms or vmlinux ", " was found", 0),
	PATTERN("corrupted branch chain.", " skipping...", 0),
	PATTERN(" instruction trace", " errors", AFTER_ANY),
	PATTERN("no symbols found in ", " a debug package?", 0),
	PATTERN(" was updated (is prelink", " apps that use it!", AFTER_ANY),
	PATTERN("Kernel address maps ", " restricted.", BLANK),
	PATTERN("Check /proc/sys/kernel/kptr_restrict", "'perf record'.", BLANK),
	PATTERN("As no suitable kallsyms", " kernel samples", 0),
	PATTERN("can't be ", " resolved.", BLANK),
	PATTERN("Samples in kernel modules", " resolved as well.", BLANK),
	PATTERN("[ perf record: ", " ]", 0),
	PATTERN("addr2line ", " record", 0),
	PATTERN("cmd__addr2line ", " record", 0),
	PATTERN("addr2line ", " could not send request", 0),
	PATTERN("cmd__addr2line ", " could not send request", 0),
	PATTERN("'trace' not valid for ", " Ignoring.", 0),
	PATTERN("addr2line: ", "", 0),
	PATTERN("BFD: ", "", 0),
};

/* How other messages start. Those that say that perf gave up reading are not among them. */
static const char *const openings[] = {
	"Warning: ",	    "WARNING: ",  "warning: ",	"Failed to ",
	"failed to open ",  "Could not ", "could not ", "Couldn't ",
	"Internal error: ", "unwind: ",	  "addr2line",	"cmd__addr2line",
};

/* What a shell says when a signal ends a program. A symbol may end in those of one word. */
static const char *const deaths[] = {
	"Segmentation fault",
	"Bus error",
	"Illegal instruction",
	"Floating point exception",
	"Aborted",
	"Killed",
	"Terminated",
};

static const char *match(const struct pattern *pattern, struct slice line)
{
	if (!slice_ends_with(line, pattern->end))
		return NULL;

	const char *start = slice_search(line, pattern->start);

	if (!start || !(pattern->flags & AFTER_ANY))
		return start;
	/* Where such a message starts is known only if it has the line to itself. */
	return slice_find(SLICE("/[0123456789"), line.ptr[0]) ? line.ptr : NULL;
}

bool warning_find(struct slice line, struct warning *warning)
{
	/* Headers end in a space and frames in ')', and no message does. */
	if (!line.len || line.ptr[line.len - 1] == ' ' ||
	    (line.ptr[line.len - 1] == ')' && line.ptr[0] != 'B' && line.ptr[0] != 'a'))
		return false;

	warning->start = NULL;
	for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
		const char *start = match(&patterns[i], line);

		if (start && (!warning->start || start < warning->start))
			*warning = (struct warning){ start, patterns[i].flags & BLANK,
						     patterns[i].flags & LOSS };
	}
	return warning->start;
}

bool warning_tells_of_death(struct slice line)
{
	if (!line.len || slice_ends_with(line, SLICE(")")) || slice_ends_with(line, SLICE(" ")))
		return slice_ends_with(line, SLICE(" (core dumped)"));

	/* bash says "run.sh: line 3:  4102 Killed   perf script". */
	const char *place = slice_search(line, SLICE(": line "));

	for (size_t i = 0; i < ARRAY_LEN(deaths); i++) {
		struct slice death = slice_of(deaths[i]);

		if (place ? slice_search(slice_between(place, slice_end(line)), death) != NULL
			  : slice_ends_with(line, death) &&
				    (line.len == death.len || slice_find(death, ' ')))
			return true;
	}
	return false;
}

bool warning_has_opening(struct slice line)
{
	for (size_t i = 0; i < ARRAY_LEN(openings); i++)
		if (slice_starts_with(line, slice_of(openings[i])))
			return true;
	return false;
}

bool warning_is_likely(struct slice line)
{
	size_t spaces = 0;

	if (!line.len || isspace((unsigned char)line.ptr[0]) || slice_search(line, SLICE("+0x")) ||
	    slice_search(line, SLICE(" (/")) || slice_search(line, SLICE(" ([")))
		return false;
	for (size_t i = 0; i < line.len; i++) {
		if (!isprint((unsigned char)line.ptr[i]))
			return false;
		spaces += line.ptr[i] == ' ';
	}
	return spaces >= 2;
}
