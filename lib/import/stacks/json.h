/*
 * json.h - walks a JSON text with yajl and hands over its values, building no tree.
 *
 * Embed a visitor in the consumer and recover that with CONTAINER_OF().
 */
#pragma once

#include "base/input.h"

#define JSON_MAX_DEPTH 64

/*
 * @depth is the number of objects and arrays around a thing, and @key its name in the innermost,
 * which is empty in an array. The slices last for the call.
 */
struct json_visitor {
	/* A string, a number as it was written, or "true" or "false". A null is skipped. */
	void (*value)(struct json_visitor *visitor, size_t depth, struct slice key,
		      struct slice text);
	/* An object has ended. May be NULL. */
	void (*object)(struct json_visitor *visitor, size_t depth, struct slice key);
};

/* Each returns whether the text was whole and valid. What precedes a fault is visited. */
bool json_walk_text(struct slice text, struct json_visitor *visitor);
bool json_walk_input(struct input *in, struct json_visitor *visitor);
