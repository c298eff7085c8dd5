#include "fold/rows.h"

#include "base/diag.h"
#include "base/number.h"

struct row {
	const label_id *labels;
	size_t depth;
	uint64_t weight;
};

void rows_fini(struct rows *rows)
{
	vec_fini(&rows->list);
}

void rows_add(struct rows *rows, struct slice labels, uint64_t weight)
{
	vec_push(&rows->list,
		 (struct row){ (const void *)labels.ptr, labels.len / sizeof(label_id), weight });
}

static size_t shared_depth(const struct row *a, const struct row *b)
{
	size_t limit = MIN(a->depth, b->depth);
	size_t depth = 0;

	while (depth < limit && a->labels[depth] == b->labels[depth])
		depth++;
	return depth;
}

/* The byte at @offset from the start of label number @depth, or -1 at the end of the row. */
static int byte_at(const struct row *row, size_t depth, struct slice text, size_t offset)
{
	if (offset < text.len)
		return (unsigned char)text.ptr[offset];
	return depth + 1 < row->depth ? ';' : -1;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;
	const struct intern *texts = context;
	size_t depth = shared_depth(a, b);

	if (depth == a->depth || depth == b->depth)
		return COMPARE(a->depth, b->depth);

	struct slice a_text = intern_key(texts, a->labels[depth]);
	struct slice b_text = intern_key(texts, b->labels[depth]);
	size_t len = MIN(a_text.len, b_text.len);
	int order = memcmp(a_text.ptr, b_text.ptr, len);

	return order ? order : byte_at(a, depth, a_text, len) - byte_at(b, depth, b_text, len);
}

/* The text of the last row. Sorted rows share most of it, which then is not put together again. */
struct spelling {
	struct buf text;
	VEC(size_t) ends; /* of each label and the ';' after it */
};

static void spelling_fini(struct spelling *spelling)
{
	buf_fini(&spelling->text);
	vec_fini(&spelling->ends);
}

static struct slice spell(struct spelling *spelling, const struct row *row, size_t shared,
			  const struct intern *texts)
{
	spelling->ends.len = shared;
	spelling->text.len = shared ? spelling->ends.items[shared - 1] : 0;
	for (size_t depth = shared; depth < row->depth; depth++) {
		buf_add(&spelling->text, intern_key(texts, row->labels[depth]));
		buf_add_byte(&spelling->text, ';');
		vec_push(&spelling->ends, spelling->text.len);
	}
	return slice_head(buf_slice(&spelling->text), spelling->text.len - 1);
}

void rows_write(struct rows *rows, const struct intern *texts, struct output *out)
{
	SCOPED(spelling) spelling = { 0 };
	struct row *list = rows->list.items;
	bool is_terminal = isatty(out->fd);
	size_t shared = 0;

	if (rows->list.len)
		qsort_r(list, rows->list.len, sizeof(*list), compare_rows, (void *)texts);
	for (size_t i = 0; i < rows->list.len && !out->failure; i++) {
		struct row *next = i + 1 < rows->list.len ? &list[i + 1] : NULL;
		struct slice text = spell(&spelling, &list[i], shared, texts);

		shared = next ? shared_depth(&list[i], next) : 0;
		if (next && shared == next->depth && shared == list[i].depth) {
			next->weight = number_add(next->weight, list[i].weight);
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
