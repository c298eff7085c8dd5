#include "cupti_inject/frames.h"

#include <string.h>

#include "cupti_inject/libcupti.h"
#include "cupti_inject/ranges.h"
#include "guest/definitions.h"
#include "guest/modules.h"

static uint16_t flags_of(const struct module *module)
{
	if (module_holds(module, (uintptr_t)flags_of) ||
	    module_holds(module, (uintptr_t)cupti.cuptiSubscribe))
		return RAW_MODULE_PROFILER;
	return module_holds(module, cpython_address()) ? RAW_MODULE_INTERPRETER : 0;
}

static uint32_t module_id(const struct module *module)
{
	struct key key = KEY_OF(KEY_MODULE, module->start);
	uint32_t id = definitions_find(key), path_id;
	static char path[PATH_MAX];
	struct raw_module *record;

	if (id)
		return id;
	module_path(module, path);
	path_id = definitions_text(path);
	record = journal_add(RAW_MODULE, sizeof(*record));
	record->id = definitions_add(key);
	record->path = path_id;
	record->flags = flags_of(module);
	if (module->build_id && module->build_id_size <= sizeof(record->build_id)) {
		record->build_id_size = (uint16_t)module->build_id_size;
		memcpy(record->build_id, module->build_id, module->build_id_size);
	}
	return record->id;
}

static uint32_t define_frame(struct key key, struct raw_frame frame)
{
	struct raw_frame *record = journal_add(RAW_FRAME, sizeof(*record));

	frame.head = record->head;
	frame.id = definitions_add(key);
	*record = frame;
	return frame.id;
}

uint32_t frames_native(uintptr_t return_address)
{
	struct raw_frame frame = { .type = RAW_FRAME_NATIVE, .vaddr = return_address };
	struct key key = KEY_OF(KEY_NATIVE, return_address);
	uint32_t id = definitions_find(key);
	struct module module;

	if (id)
		return id;
	if (modules_find(return_address - 1, &module)) {
		frame.file = module_id(&module);
		frame.vaddr -= module.bias;
	}
	return define_frame(key, frame);
}

uint32_t frames_python(const struct python_site *site)
{
	struct raw_frame frame = { .type = RAW_FRAME_PYTHON };
	struct key key = KEY_OF(KEY_PYTHON, *site);
	uint32_t id = definitions_find(key);
	static struct python_source source;

	if (id)
		return id;
	cpython_describe(site, &source);
	frame.name = definitions_text(source.function);
	frame.file = definitions_text(source.file);
	frame.line = source.line;
	return define_frame(key, frame);
}

static uint32_t marker(enum raw_frame_type type, uint32_t name)
{
	uint32_t identity[] = { type, name };
	struct key key = KEY_OF(KEY_MARKER, identity);
	uint32_t id = definitions_find(key);

	return id ? id : define_frame(key, (struct raw_frame){ .type = type, .name = name });
}

/* PyTorch's emit_nvtx() numbers each range, which would make every launch a stack of its own. */
static size_t length_without_serial(const char *name)
{
	const char *serial = strstr(name, ", seq = ");

	if (!serial)
		serial = strstr(name, ", op_id = ");
	return serial ? (size_t)(serial - name) : strlen(name);
}

uint32_t frames_range(const char *name)
{
	size_t length = length_without_serial(name);
	char text[MAX_RANGE_NAME];

	memcpy(text, name, length);
	text[length] = '\0';
	return marker(RAW_FRAME_RANGE, definitions_text(text));
}

uint32_t frames_truncated(void)
{
	return marker(RAW_FRAME_TRUNCATED, 0);
}
