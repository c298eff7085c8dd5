#include "perfdata/places.h"

void places_clear(struct places *places)
{
	intern_fini(&places->keys);
	vec_fini(&places->runs);
	vec_fini(&places->frames);
	memset(places->cache, 0, sizeof(places->cache));
}

static frame_id add_plain_frame(struct catalog *cat, const struct image *function, uint64_t ip,
				bool is_kernel)
{
	struct frame frame = { .address = ip, .flags = is_kernel ? FRAME_KERNEL : 0 };

	if (function) {
		frame.symbol = catalog_add_name(cat, function->id.path);
		frame.offset = ip - function->id.address;
		frame.dso = catalog_add_dso(cat, function->id.path, SLICE(""));
	}
	return catalog_add_frame(cat, &frame);
}

static struct frame_run add_run(struct places *places, struct image *image, struct place place,
				bool is_kernel)
{
	struct frame_run run = { (uint32_t)places->frames.len, 1 };

	vec_reserve(&places->frames, places->frames.len + BINARY_MAX_FRAMES);

	frame_id *frames = places->frames.items + run.first;

	if (image && image->binary)
		run.count = (uint32_t)binary_frames(image->binary, place, places->cat, frames);
	else
		frames[0] = add_plain_frame(places->cat, image, place.address, is_kernel);
	places->frames.len += run.count;
	return run;
}

struct frame_run places_name(struct places *places, struct visit visit,
			     const struct mapping *mapping, bool is_kernel, int64_t time_ns)
{
	struct image *image = mapping ? mapping->image : NULL;
	struct binary *binary = image ? images_binary(places->images, image) : NULL;
	struct place place = { .address = visit.ip + (mapping ? mapping->bias : 0),
			       .is_return = visit.is_return };
	bool changes_with_time = image && image->has_jitdump;

	if (changes_with_time)
		place.version = binary_version(binary, place.address - place.is_return, time_ns);

	uint64_t key[] = { (uintptr_t)image, place.address,
			   map_key(place.version, (uint32_t)is_kernel << 1 | place.is_return) };
	uint32_t number = intern_add(&places->keys, KEY_OF(key));

	if (number == places->runs.len)
		vec_push(&places->runs, add_run(places, image, place, is_kernel));

	struct frame_run run = places->runs.items[number];

	if (!changes_with_time)
		*places_slot(places, visit) =
			(struct cached_visit){ visit.ip, visit_context(visit), run };
	return run;
}
