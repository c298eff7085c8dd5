#include "view/fold/rows.h"

#include "base/diag.h"
#include "base/number.h"

#define PREFETCH_ROWS 8

struct row {
	const label_id *labels;
	uint64_t weight;
	uint32_t depth;
	uint32_t shared; /* how many labels it has in common with the row sorted before it */
};

void rows_fini(struct rows *rows)
{
	vec_fini(&rows->list);
}

void rows_add(struct rows *rows, struct slice labels, uint64_t weight)
{
	vec_push(&rows->list, (struct row){ .labels = (const void *)labels.ptr,
					    .weight = weight,
					    .depth = (uint32_t)(labels.len / sizeof(label_id)) });
}

/*
 * A last label is not the same as one with a ';' after it, as "a" < "a.x" < "a;b". So only equal
 * rows share all of either. The first @known labels need no look.
 */
static uint32_t count_shared(const struct row *a, const struct row *b, uint32_t known)
{
	uint32_t limit = MIN(a->depth, b->depth) - (a->depth != b->depth);

	while (known < limit && a->labels[known] == b->labels[known])
		known++;
	return known;
}

/* The byte at @offset from the start of label number @depth, or -1 at the end of the row. */
static int byte_at(const struct row *row, size_t depth, struct slice text, size_t offset)
{
	if (offset < text.len)
		return (unsigned char)text.ptr[offset];
	return depth + 1 < row->depth ? ';' : -1;
}

static int compare_at(const struct row *a, const struct row *b, size_t depth,
		      const struct intern *texts)
{
	if (depth == a->depth)
		return 0;

	struct slice a_text = intern_key(texts, a->labels[depth]);
	struct slice b_text = intern_key(texts, b->labels[depth]);
	size_t len = MIN(a_text.len, b_text.len);
	int order = memcmp(a_text.ptr, b_text.ptr, len);

	return order ? order : byte_at(a, depth, a_text, len) - byte_at(b, depth, b_text, len);
}

/*
 * Both heads know how much they share with the last row put out. The one that shares more comes
 * first, and no label is read.
 */
static void merge(struct row *a, struct row *b, const struct row *end, struct row *to,
		  const struct intern *texts)
{
	const struct row *a_end = b;

	while (a < a_end && b < end) {
		bool takes_a = a->shared > b->shared;

		if (a->shared == b->shared) {
			uint32_t shared = count_shared(a, b, a->shared);

			takes_a = compare_at(a, b, shared, texts) <= 0;
			(takes_a ? b : a)->shared = shared;
		}
		*to++ = takes_a ? *a++ : *b++;
	}
	to = mempcpy(to, a, (size_t)(a_end - a) * sizeof(*a));
	memcpy(to, b, (size_t)(end - b) * sizeof(*b));
}

/* Sorts into @to. Both arrays start with the same @count rows. */
static void sort(struct row *from, struct row *to, size_t count, const struct intern *texts)
{
	size_t half = count / 2;

	if (count < 2)
		return;
	sort(to, from, half, texts);
	sort(to + half, from + half, count - half, texts);
	merge(from, from + half, from + count, to, texts);
}

/* The text of the last row. Sorted rows share most of it, which then is not put together again. */
struct last_row {
	struct buf text;
	VEC(size_t) ends; /* of each label and the ';' after it */
};

static void last_row_fini(struct last_row *last_row)
{
	buf_fini(&last_row->text);
	vec_fini(&last_row->ends);
}

static struct slice row_text(struct last_row *last_row, const struct row *row,
			     const struct intern *texts)
{
	size_t shared = MIN(row->shared, last_row->ends.len);

	last_row->ends.len = shared;
	last_row->text.len = shared ? last_row->ends.items[shared - 1] : 0;
	for (size_t depth = shared; depth < row->depth; depth++) {
		buf_add(&last_row->text, intern_key(texts, row->labels[depth]));
		buf_add_byte(&last_row->text, ';');
		vec_push(&last_row->ends, last_row->text.len);
	}
	return slice_head(buf_slice(&last_row->text), last_row->text.len - 1);
}

void rows_write(struct rows *rows, const struct intern *texts, struct output *out)
{
	SCOPED(last_row) last_row = { 0 };
	size_t count = rows->list.len;
	AUTO_FREE struct row *list = xcalloc(count, sizeof(*list));
	bool is_terminal = isatty(out->fd);

	for (size_t i = 0; i < count; i++)
		list[i] = rows->list.items[i];
	sort(rows->list.items, list, count, texts);
	for (size_t i = 0; i < count && !out->failure; i++) {
		struct slice text = row_text(&last_row, &list[i], texts);
		const struct row *coming = &list[MIN(i + PREFETCH_ROWS, count - 1)];

		__builtin_prefetch(coming->labels + coming->shared);
		if (i + 1 < count && list[i + 1].shared == list[i + 1].depth) {
			list[i + 1].weight = number_add(list[i + 1].weight, list[i].weight);
			continue;
		}
		if (is_terminal)
			diag_add_printable(&out->buf, text);
		else
			buf_add(&out->buf, text);
		buf_add_byte(&out->buf, ' ');
		output_add_number(out, list[i].weight);
		output_add_byte(out, '\n');
	}
}
