#include "import/perfdata/places.h"

/* The value in an image's map. Zero is none, as no run is zero. */
union known_place {
	uint64_t bits;
	struct {
		struct frame_run run;
		uint32_t version;
	};
};

void places_fini(struct places *places)
{
	vec_for_each(&places->by_image, map)
		map_fini(map);
	vec_fini(&places->by_image);
	vec_fini(&places->lists);
}

void places_clear(struct places *places)
{
	places_fini(places);
	memset(places->cache, 0, sizeof(places->cache));
}

static struct frame_run single(frame_id frame)
{
	return (struct frame_run){ true, frame & INT32_MAX };
}

static struct frame_run add_plain_frame(struct catalog *cat, const struct image *function,
					uint64_t ip, bool is_kernel)
{
	struct frame frame = { .address = ip, .flags = is_kernel ? FRAME_KERNEL : 0 };

	if (function) {
		frame.symbol = catalog_add_name(cat, function->id.path);
		frame.offset = ip - function->id.address;
		frame.dso = catalog_add_dso(cat, function->id.path, SLICE(""));
	}
	return single(catalog_add_frame(cat, &frame));
}

static struct frame_run add_frames(struct places *places, struct binary *binary, struct place place)
{
	size_t at = MAX(places->lists.len, 1);

	vec_reserve(&places->lists, at + 1 + BINARY_MAX_FRAMES);

	uint32_t *list = places->lists.items + at;

	list[0] = (uint32_t)binary_frames(binary, place, places->cat, list + 1);
	if (list[0] == 1)
		return single(list[1]);
	places->lists.len = at + 1 + list[0];
	return (struct frame_run){ false, at & INT32_MAX };
}

static struct frame_run name_in_binary(struct places *places, const struct image *image,
				       struct place place)
{
	struct map *map = vec_at(&places->by_image, 2 * image->number + place.is_return);
	uint64_t *bits = map_put(map, place.address);
	union known_place known = { *bits };

	if (!known.bits || known.version != place.version) {
		known.run = add_frames(places, image->binary, place);
		known.version = place.version;
		*bits = known.bits;
	}
	return known.run;
}

struct frame_run places_name(struct places *places, struct visit visit,
			     const struct mapping *mapping, bool is_kernel, int64_t time_ns)
{
	struct image *image = mapping ? mapping->image : NULL;
	bool depends_on_time = false;
	struct frame_run run;

	if (image && images_binary(places->images, image)) {
		struct place place = { .address = visit.ip + mapping->bias,
				       .is_return = visit.is_return };

		place.version =
			binary_version(image->binary, place.address - place.is_return, time_ns);
		depends_on_time = place.version;
		run = name_in_binary(places, image, place);
	} else {
		run = add_plain_frame(places->cat, image, visit.ip, is_kernel);
	}
	if (!depends_on_time)
		*places_slot(places, visit) =
			(struct cached_visit){ visit.ip, visit_context(visit), run };
	return run;
}
