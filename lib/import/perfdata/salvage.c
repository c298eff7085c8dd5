#include "import/perfdata/salvage.h"

#define PID_LIMIT (UINT32_C(1) << 22)	  /* the kernel's PID_MAX_LIMIT */
#define TIME_LIMIT_NS (UINT64_C(1) << 62) /* the year 2116 */
#define PERIOD_LIMIT (UINT64_C(1) << 48)  /* days of cycles */
#define TYPE_LIMIT (UINT32_C(1) << 16)

/* The kernel keeps its records aligned; perf has not always kept its own. */
static bool header_is_possible(struct perf_event_header header)
{
	if (!header.type || header.type >= TYPE_LIMIT || header.size < sizeof(header))
		return false;
	return header.type > TYPE_LAST_OF_KERNEL || header.size % sizeof(uint64_t) == 0;
}

/* Whether what comes after the first @size bytes could be the next record, or the end. */
static bool leads_on(struct window window, size_t size)
{
	struct slice rest = slice_skip(window.bytes, size);

	return rest.len < PERF_RECORD_HEADER_SIZE || header_is_possible(perf_record_header(rest));
}

static bool id_is_possible(uint32_t id)
{
	return id <= PID_LIMIT || id == PERF_NO_ID;
}

/* The top byte of a user's address is 0, and of the kernel's 0xff. */
static bool ends_in_an_address(struct slice chain)
{
	uint64_t top = word_at(chain, word_count(chain) - 1) >> 56;

	for (size_t i = 0; i + 1 < word_count(chain); i++)
		if (word_at(chain, i) == (uint64_t)PERF_CONTEXT_USER)
			return top == 0;
	return top == 0 || top == 0xff;
}

/*
 * Damage that starts inside a sample leaves its header and its length as they were. It shows in the
 * last word: the same filling as after it, or a return address that no machine has.
 */
static bool end_is_damaged(struct window window, size_t size, const struct perf_record *rec)
{
	struct slice around = slice_skip(window.bytes, size - sizeof(uint64_t));
	struct slice chain = rec->sample.callchain;

	if (word_at(around, 0) == word_at(around, 1))
		return true;
	return chain.len && slice_end(chain) == slice_end(rec->body) && !ends_in_an_address(chain);
}

static bool sample_is_whole(struct window window, size_t size, const struct perf_record *rec)
{
	if (!id_is_possible(rec->pid) || !id_is_possible(rec->tid) ||
	    rec->sample.period >= PERIOD_LIMIT)
		return false;
	if (rec->time_ns >= TIME_LIMIT_NS &&
	    !(rec->sample.is_off_cpu && rec->time_ns == PERF_NO_TIME))
		return false;
	return leads_on(window, size) || !end_is_damaged(window, size, rec);
}

static enum verdict decode_first(const struct perf_events *events, struct slice bytes,
				 struct perf_record *rec, enum perf_fit *fit)
{
	if (bytes.len < PERF_RECORD_HEADER_SIZE)
		return VERDICT_CUT;

	struct perf_event_header header = perf_record_header(bytes);

	if (!header_is_possible(header))
		return VERDICT_DAMAGE;
	if (header.size > bytes.len)
		return VERDICT_CUT;
	*fit = perf_record_decode(events, slice_head(bytes, header.size), rec);
	return *fit == FIT_NONE ? VERDICT_DAMAGE : VERDICT_RECORD;
}

static bool starts_with_exact_sample(const struct perf_events *events, struct window window)
{
	struct perf_record rec;
	enum perf_fit fit;

	return window.bytes.len >= PERF_RECORD_HEADER_SIZE &&
	       perf_record_header(window.bytes).type == PERF_RECORD_SAMPLE &&
	       decode_first(events, window.bytes, &rec, &fit) == VERDICT_RECORD &&
	       fit == FIT_EXACT &&
	       sample_is_whole(window, perf_record_header(window.bytes).size, &rec);
}

/* Whether a size that nothing else vouches for would carry us past the start of a sample. */
static bool swallows_sample(const struct perf_events *events, struct window window, size_t size)
{
	for (size_t at = PERF_RECORD_HEADER_SIZE; at < size; at++) {
		struct window inside = { slice_skip(window.bytes, at), window.is_last };

		if (*inside.bytes.ptr == PERF_RECORD_SAMPLE &&
		    starts_with_exact_sample(events, inside))
			return true;
	}
	return false;
}

enum verdict salvage_judge(const struct perf_events *events, struct window window,
			   struct perf_record *rec)
{
	enum perf_fit fit;
	enum verdict verdict = decode_first(events, window.bytes, rec, &fit);

	if (verdict != VERDICT_RECORD)
		return verdict;

	size_t size = perf_record_bytes(rec).len;

	if (rec->type == PERF_RECORD_SAMPLE) {
		/* Zeros decode as a sample with empty lists, and so with bytes to spare. */
		if (!sample_is_whole(window, size, rec) || (fit == FIT_LOOSE && !rec->sample.ip))
			return VERDICT_DAMAGE;
		if (fit == FIT_EXACT && leads_on(window, size))
			return VERDICT_RECORD;
	}
	if (fit == FIT_LOOSE && !leads_on(window, size))
		return VERDICT_DAMAGE;
	/* zstd stores what it cannot shrink, so samples may show in a compressed record. */
	if (perf_type_is_compressed(rec->type))
		return VERDICT_RECORD;
	return swallows_sample(events, window, size) ? VERDICT_DAMAGE : VERDICT_RECORD;
}

/* After damage a record has to prove itself: by its exact length, or by leading to another. */
static bool starts_with_record(const struct perf_events *events, struct window window)
{
	struct perf_record rec;
	enum perf_fit fit;
	uint32_t type = perf_record_header(window.bytes).type;

	if (type == PERF_RECORD_SAMPLE || !perf_type_is_known(type))
		return starts_with_exact_sample(events, window);
	if (salvage_judge(events, window, &rec) != VERDICT_RECORD || perf_record_has_payload(&rec))
		return false;

	struct slice rest = slice_skip(window.bytes, perf_record_bytes(&rec).len);

	if (!rest.len)
		return true;
	return decode_first(events, rest, &rec, &fit) == VERDICT_RECORD && fit == FIT_EXACT;
}

size_t salvage_search(const struct perf_events *events, struct window window, bool *is_found)
{
	size_t needed = window.is_last ? PERF_RECORD_HEADER_SIZE : SALVAGE_WINDOW;
	size_t at = 0;

	*is_found = true;
	for (; window.bytes.len - at >= needed; at++) {
		struct window rest = { slice_skip(window.bytes, at), window.is_last };

		if (starts_with_record(events, rest))
			return at;
	}
	*is_found = false;
	return window.is_last ? window.bytes.len : at;
}
