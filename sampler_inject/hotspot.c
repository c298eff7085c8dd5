#include "sampler_inject/hotspot.h"

#include <dlfcn.h>
#include <string.h>

EXPORTED struct hotspot_layout perfpipe_hotspot_layout;

/* The variables of libjvm that describe one of its tables: where it is, and its rows' members. */
struct table_names {
	const char *rows, *stride, *type, *field, *value;
};

static const struct table_names fields = {
	"gHotSpotVMStructs",
	"gHotSpotVMStructEntryArrayStride",
	"gHotSpotVMStructEntryTypeNameOffset",
	"gHotSpotVMStructEntryFieldNameOffset",
	"gHotSpotVMStructEntryOffsetOffset",
};

/* With no field to tell its rows apart, the type's name serves twice. */
static const struct table_names sizes = {
	"gHotSpotVMTypes",
	"gHotSpotVMTypeEntryArrayStride",
	"gHotSpotVMTypeEntryTypeNameOffset",
	"gHotSpotVMTypeEntryTypeNameOffset",
	"gHotSpotVMTypeEntrySizeOffset",
};

static uintptr_t variable(const char *name)
{
	const uintptr_t *address = dlsym(RTLD_DEFAULT, name);

	return address ? *address : 0;
}

static bool look_up(const struct table_names *table, const char *type, const char *field,
		    size_t *value)
{
	uintptr_t row = variable(table->rows), stride = variable(table->stride);
	uintptr_t type_at = variable(table->type), field_at = variable(table->field);

	for (; row && stride && *(const char **)(row + type_at); row += stride) {
		if (!strcmp(*(const char **)(row + type_at), type) &&
		    !strcmp(*(const char **)(row + field_at), field)) {
			*value = *(const size_t *)(row + variable(table->value));
			return true;
		}
	}
	return false;
}

void hotspot_init(uintptr_t interpreter_start, size_t interpreter_size)
{
	struct hotspot_layout *jvm = &perfpipe_hotspot_layout;

	jvm->interpreter_start = interpreter_start;
	if (look_up(&fields, "Method", "_constMethod", &jvm->method_constant_part) &&
	    look_up(&fields, "ConstMethod", "_constants", &jvm->method_pool) &&
	    look_up(&fields, "ConstMethod", "_name_index", &jvm->method_name_index) &&
	    look_up(&fields, "ConstantPool", "_pool_holder", &jvm->pool_class) &&
	    look_up(&sizes, "ConstantPool", "ConstantPool", &jvm->pool_entries) &&
	    look_up(&fields, "InstanceKlass", "_constants", &jvm->class_pool) &&
	    look_up(&fields, "Klass", "_name", &jvm->class_name) &&
	    look_up(&fields, "Symbol", "_length", &jvm->symbol_length) &&
	    look_up(&fields, "Symbol", "_body", &jvm->symbol_text))
		__atomic_store_n(&jvm->interpreter_size, interpreter_size, __ATOMIC_RELEASE);
}

static bool read_guarded(void *guard, uintptr_t address, void *to, size_t size)
{
	if (!guard_allows(guard, address, size))
		return false;
	memcpy(to, (const void *)address, size);
	return true;
}

bool hotspot_name_frame(const struct trace *trace, size_t index, struct guard *guard,
			char name[MAX_JAVA_NAME])
{
	const struct hotspot_layout *jvm = &perfpipe_hotspot_layout;
	size_t interpreter_size = __atomic_load_n(&jvm->interpreter_size, __ATOMIC_ACQUIRE);
	uintptr_t slot = trace->cfas[index] - HOTSPOT_METHOD_BELOW_CFA;

	return trace->ips[index] - 1 - jvm->interpreter_start < interpreter_size &&
	       slot >= trace_sp(trace, index) &&
	       hotspot_name_method(jvm, (struct hotspot_memory){ read_guarded, guard },
				   guard_word(guard, slot), name);
}
