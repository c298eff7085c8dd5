#include "import/stacks/json.h"

#include <yajl/yajl_parse.h>

#include "base/mem.h"

#define CHUNK_SIZE ((size_t)64 << 10)

/* yajl scans an unfinished token again with each chunk, so an endless one must be cut short. */
#define MAX_TOKEN_SIZE ((size_t)1 << 20)

/* Longer than any key that is looked for. */
#define KEY_SIZE 32

struct walk {
	struct json_visitor *visitor;
	size_t depth;
	size_t bytes_since_value;
	struct {
		char text[KEY_SIZE];
		size_t len;
	} keys[JSON_MAX_DEPTH + 1];
};

static struct slice current_key(const struct walk *walk)
{
	return (struct slice){ walk->keys[walk->depth].text, walk->keys[walk->depth].len };
}

static int on_number(void *context, const char *text, size_t len)
{
	struct walk *walk = context;

	walk->bytes_since_value = 0;
	walk->visitor->value(walk->visitor, walk->depth, current_key(walk),
			     (struct slice){ text, len });
	return true;
}

static int on_string(void *context, const unsigned char *text, size_t len)
{
	return on_number(context, (const char *)text, len);
}

static int on_boolean(void *context, int value)
{
	struct slice text = value ? SLICE("true") : SLICE("false");

	return on_number(context, text.ptr, text.len);
}

static int on_key(void *context, const unsigned char *text, size_t len)
{
	struct walk *walk = context;

	walk->keys[walk->depth].len = MIN(len, KEY_SIZE);
	memcpy(walk->keys[walk->depth].text, text, MIN(len, KEY_SIZE));
	return true;
}

static int on_open(void *context)
{
	struct walk *walk = context;

	if (walk->depth == JSON_MAX_DEPTH)
		return false;
	walk->keys[++walk->depth].len = 0;
	return true;
}

static int on_array_end(void *context)
{
	struct walk *walk = context;

	walk->depth--;
	return true;
}

static int on_object_end(void *context)
{
	struct walk *walk = context;

	walk->depth--;
	if (walk->visitor->object)
		walk->visitor->object(walk->visitor, walk->depth, current_key(walk));
	return true;
}

static yajl_handle parser_new(struct walk *walk)
{
	static const yajl_callbacks callbacks = {
		.yajl_boolean = on_boolean,
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_open,
		.yajl_map_key = on_key,
		.yajl_end_map = on_object_end,
		.yajl_start_array = on_open,
		.yajl_end_array = on_array_end,
	};
	yajl_handle parser = yajl_alloc(&callbacks, NULL, walk);

	/* A name read from a running process can hold any bytes. */
	yajl_config(parser, yajl_dont_validate_strings, 1);
	return parser;
}

static bool parser_feed(yajl_handle parser, struct slice text)
{
	return yajl_parse(parser, (const unsigned char *)text.ptr, text.len) == yajl_status_ok;
}

static bool parser_finish(yajl_handle parser, bool good)
{
	good = good && yajl_complete_parse(parser) == yajl_status_ok;
	yajl_free(parser);
	return good;
}

bool json_walk_text(struct slice text, struct json_visitor *visitor)
{
	struct walk walk = { .visitor = visitor };
	yajl_handle parser = parser_new(&walk);

	return parser_finish(parser, parser_feed(parser, text));
}

bool json_walk_input(struct input *in, struct json_visitor *visitor)
{
	struct walk walk = { .visitor = visitor };
	yajl_handle parser = parser_new(&walk);
	struct slice chunk;
	bool good = true;

	while (good && (chunk = slice_head(input_peek(in, CHUNK_SIZE), CHUNK_SIZE)).len) {
		walk.bytes_since_value += chunk.len;
		good = parser_feed(parser, chunk) && walk.bytes_since_value <= MAX_TOKEN_SIZE;
		input_consume(in, chunk.len);
	}
	return parser_finish(parser, good);
}
