/* The layouts are those in the comments of <linux/perf_event.h>. */
#include "import/perfdata/decode.h"

#define WORD sizeof(uint64_t)
#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define SAMPLE_BITS_BEFORE_TAIL \
	(PERF_SAMPLE_IDENTIFIER | (((uint64_t)PERF_SAMPLE_STACK_USER << 1) - 1))

static uint64_t count_bits(uint64_t bits)
{
	return (uint64_t)__builtin_popcountll(bits);
}

/* @count items of @width words. A count too large for any record must not wrap around. */
static struct slice take_words(struct cursor *cur, uint64_t count, uint64_t width)
{
	return cursor_bytes(cur, MIN(count, PERF_RECORD_SIZE_LIMIT) * width * WORD);
}

static void skip_fields(struct cursor *cur, uint64_t present, uint64_t fields)
{
	if (present & fields)
		take_words(cur, count_bits(present & fields), 1);
}

static struct slice take_counters(struct cursor *cur, uint64_t format)
{
	uint64_t width = 1 + count_bits(format & (PERF_FORMAT_ID | READ_LOST));

	if (!(format & PERF_FORMAT_GROUP))
		return take_words(cur, 1, width + count_bits(format & READ_TIMES));

	uint64_t count = cursor_u64(cur);

	skip_fields(cur, format, READ_TIMES);
	return take_words(cur, count, width);
}

bool perf_counter_next(const struct perf_event *event, struct cursor *cur,
		       struct perf_counter *counter)
{
	uint64_t format = event->attr.read_format;

	counter->value = cursor_u64(cur);
	if (!(format & PERF_FORMAT_GROUP))
		skip_fields(cur, format, READ_TIMES);
	counter->id = format & PERF_FORMAT_ID ? cursor_u64(cur) : 0;
	skip_fields(cur, format, READ_LOST);
	return cursor_ok(cur);
}

static struct slice take_branches(struct cursor *cur, uint64_t branch_type)
{
	uint64_t count = cursor_u64(cur);

	skip_fields(cur, branch_type, BRANCH_HW_INDEX);

	struct slice branches = take_words(cur, count, 3);

	if (branch_type & BRANCH_COUNTERS)
		take_words(cur, count, 1);
	return branches;
}

static struct slice take_registers(struct cursor *cur, uint64_t mask, uint64_t *abi)
{
	*abi = cursor_u64(cur);
	return take_words(cur, *abi ? count_bits(mask) : 0, 1);
}

static struct slice take_stack(struct cursor *cur)
{
	struct slice stack = cursor_bytes(cur, cursor_u64(cur));
	uint64_t filled = stack.len ? cursor_u64(cur) : 0;

	if (filled > stack.len)
		cursor_fail(cur);
	return slice_head(stack, filled);
}

/* These say nothing of stacks, but the exact length tells a sample from damage. */
static void skip_sample_tail(struct cursor *cur, const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type, abi;

	if (type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT))
		cursor_u64(cur);
	skip_fields(cur, type, PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		take_registers(cur, attr->sample_regs_intr, &abi);
	skip_fields(cur, type,
		    PERF_SAMPLE_PHYS_ADDR | SAMPLE_CGROUP | SAMPLE_DATA_PAGE_SIZE |
			    SAMPLE_CODE_PAGE_SIZE);
	if (type & SAMPLE_AUX)
		cursor_bytes(cur, cursor_u64(cur));
	if (type & ~SAMPLE_KNOWN_BITS)
		cursor_bytes(cur, cursor_left(cur));
}

static void take_thread(struct cursor *cur, struct perf_record *rec)
{
	rec->pid = cursor_u32(cur);
	rec->tid = cursor_u32(cur);
}

/* From 6.16 the thread, the period and the chain are in the raw data: see __set_offcpu_sample(). */
static bool take_off_cpu_raw(struct perf_record *rec)
{
	struct perf_sample *sample = &rec->sample;
	struct cursor cur = cursor_over(sample->raw);
	uint32_t pid = cursor_u32(&cur), tid = cursor_u32(&cur);
	uint64_t period = cursor_u64(&cur);
	struct slice chain = take_words(&cur, cursor_u64(&cur), 1);

	cursor_u64(&cur); /* the cgroup */
	if (!cursor_ok(&cur) || cursor_left(&cur) >= WORD || !chain.len ||
	    word_at(chain, 0) != (uint64_t)PERF_CONTEXT_USER)
		return false;
	rec->pid = pid;
	rec->tid = tid;
	sample->period = period;
	sample->callchain = chain;
	sample->ip = word_count(chain) > 1 ? word_at(chain, 1) : 0;
	return true;
}

/*
 * perf's BPF program adds up each stack's waits, and perf ends the file with those totals under a
 * time that cannot be real. Long waits may also be written as they end. See util/bpf_off_cpu.c.
 */
static void decode_off_cpu(struct perf_record *rec)
{
	bool is_total = rec->time_ns >= OFF_CPU_TIMESTAMP;

	rec->sample.is_off_cpu = take_off_cpu_raw(rec) || is_total;
	if (rec->sample.is_off_cpu)
		rec->misc = PERF_RECORD_MISC_USER;
	if (is_total) {
		rec->time_ns = PERF_NO_TIME;
		rec->cpu = PERF_NO_ID;
	}
}

static void decode_sample(struct cursor *cur, struct perf_record *rec)
{
	const struct perf_event_attr *attr = &rec->event->attr;
	struct perf_sample *sample = &rec->sample;
	uint64_t type = attr->sample_type;

	*sample = (struct perf_sample){ .period = attr->freq ? 1 : attr->sample_period };
	skip_fields(cur, type, PERF_SAMPLE_IDENTIFIER);
	if (type & PERF_SAMPLE_IP)
		sample->ip = cursor_u64(cur);
	if (type & PERF_SAMPLE_TID)
		take_thread(cur, rec);
	if (type & PERF_SAMPLE_TIME)
		rec->time_ns = cursor_u64(cur);
	skip_fields(cur, type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		rec->cpu = (uint32_t)cursor_u64(cur);
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(cur);
	if (type & PERF_SAMPLE_READ)
		sample->counters = take_counters(cur, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		sample->callchain = take_words(cur, cursor_u64(cur), 1);
	if (type & PERF_SAMPLE_RAW)
		sample->raw = cursor_bytes(cur, cursor_u32(cur));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		sample->branches = take_branches(cur, attr->branch_sample_type);
	if (type & PERF_SAMPLE_REGS_USER)
		sample->user_registers =
			take_registers(cur, attr->sample_regs_user, &sample->user_abi);
	if (type & PERF_SAMPLE_STACK_USER)
		sample->user_stack = take_stack(cur);
	if (type & ~SAMPLE_BITS_BEFORE_TAIL)
		skip_sample_tail(cur, attr);
	if (unlikely(perf_event_may_be_off_cpu(rec->event)))
		decode_off_cpu(rec);
}

/* With sample_id_all, the kernel's other records end in a few of a sample's fields. */
static void decode_trailer(const struct perf_events *events, struct cursor *cur,
			   struct perf_record *rec)
{
	const struct perf_event *event = perf_events_of_trailer(events, rec->body);

	if (!event)
		return;

	uint64_t type = event->attr.sample_type;
	size_t size = WORD * count_bits(type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
						PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));

	if (size > cursor_left(cur))
		return;

	struct cursor trailer = cursor_over(slice_skip(rec->body, rec->body.len - size));

	if (type & PERF_SAMPLE_TID)
		take_thread(&trailer, rec);
	if (type & PERF_SAMPLE_TIME)
		rec->time_ns = cursor_u64(&trailer);
}

static void decode_mmap(struct cursor *cur, struct perf_record *rec)
{
	struct perf_mmap *map = &rec->mmap;

	*map = (struct perf_mmap){ .is_code = !(rec->misc & PERF_RECORD_MISC_MMAP_DATA) };
	take_thread(cur, rec);
	map->start = cursor_u64(cur);
	map->len = cursor_u64(cur);
	map->file_off = cursor_u64(cur);
	if (rec->type == PERF_RECORD_MMAP2) {
		if (rec->misc & MISC_MMAP_BUILD_ID) {
			uint8_t size = (uint8_t)cursor_u32(cur);

			map->build_id = slice_head(cursor_bytes(cur, PERF_BUILD_ID_SIZE), size);
		} else {
			cursor_u64(cur); /* the device */
			map->inode = cursor_u64(cur);
			map->generation = cursor_u64(cur);
		}
		cursor_u64(cur); /* protection and flags */
	}
	map->path = cursor_string(cur);
}

static void decode_task(struct cursor *cur, struct perf_record *rec)
{
	rec->pid = cursor_u32(cur);
	rec->task.parent_pid = cursor_u32(cur);
	rec->tid = cursor_u32(cur);
	rec->task.parent_tid = cursor_u32(cur);
}

static void decode_ksymbol(struct cursor *cur, struct perf_ksymbol *symbol)
{
	symbol->start = cursor_u64(cur);
	symbol->len = cursor_u32(cur);
	cursor_u16(cur); /* what made it */
	symbol->is_gone = cursor_u16(cur) & KSYMBOL_UNREGISTER;
	symbol->name = cursor_string(cur);
}

static void decode_fields(struct cursor *cur, struct perf_record *rec)
{
	switch (rec->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		decode_mmap(cur, rec);
		break;
	case PERF_RECORD_COMM:
		take_thread(cur, rec);
		rec->comm = cursor_string(cur);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		decode_task(cur, rec);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(cur); /* the event's id */
		rec->lost = cursor_u64(cur);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		rec->lost = cursor_u64(cur);
		break;
	case TYPE_KSYMBOL:
		decode_ksymbol(cur, &rec->ksymbol);
		break;
	case TYPE_CALLCHAIN_DEFERRED:
		rec->deferred.cookie = cursor_u64(cur);
		rec->deferred.callchain = take_words(cur, cursor_u64(cur), 1);
		break;
	case TYPE_TRACING_DATA:
		rec->payload_size = cursor_u32(cur);
		break;
	case TYPE_AUXTRACE:
		rec->payload_size = cursor_u64(cur);
		break;
	case TYPE_COMPRESSED:
		rec->compressed = rec->body;
		break;
	case TYPE_COMPRESSED_ALIGNED:
		rec->compressed = cursor_bytes(cur, cursor_u64(cur));
		break;
	}
}

enum perf_fit perf_record_decode(const struct perf_events *events, struct slice bytes,
				 struct perf_record *rec)
{
	struct cursor cur = cursor_over(bytes);

	rec->type = cursor_u32(&cur);
	rec->misc = cursor_u16(&cur);
	cursor_u16(&cur); /* the size */
	rec->body = slice_between(cur.at, cur.end);
	rec->time_ns = 0;
	rec->pid = rec->tid = rec->cpu = PERF_NO_ID;
	rec->event = NULL;
	if (rec->type == PERF_RECORD_SAMPLE) {
		rec->event = perf_events_of_sample(events, rec->body);
		if (!rec->event)
			return FIT_NONE;
		decode_sample(&cur, rec);
		return !cursor_ok(&cur) ? FIT_NONE : cursor_left(&cur) ? FIT_LOOSE : FIT_EXACT;
	}
	if (!perf_type_is_known(rec->type))
		return FIT_LOOSE;
	if (rec->type < TYPE_FIRST_OF_PERF)
		decode_trailer(events, &cur, rec);
	decode_fields(&cur, rec);
	if (!cursor_ok(&cur) || (rec->type == TYPE_FINISHED_ROUND && rec->body.len))
		return FIT_NONE;
	return FIT_EXACT;
}
