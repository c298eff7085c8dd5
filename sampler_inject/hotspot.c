#include "sampler_inject/hotspot.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "guest/text.h"

#define WORD sizeof(uintptr_t)

/* Below the return address, the caller's rbp, its stack pointer, and the frame's own saved one. */
#define METHOD_BELOW_CFA (5 * WORD)

static struct {
	uintptr_t interpreter_start;
	_Atomic size_t interpreter_size; /* 0 until the rest is known */

	/* Offsets. A constant pool's entries follow its fields. */
	size_t method_constant_part, method_pool, method_name_index;
	size_t pool_class, pool_entries, class_pool, class_name;
	size_t symbol_length, symbol_text;
} jvm;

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
	jvm.interpreter_start = interpreter_start;
	if (look_up(&fields, "Method", "_constMethod", &jvm.method_constant_part) &&
	    look_up(&fields, "ConstMethod", "_constants", &jvm.method_pool) &&
	    look_up(&fields, "ConstMethod", "_name_index", &jvm.method_name_index) &&
	    look_up(&fields, "ConstantPool", "_pool_holder", &jvm.pool_class) &&
	    look_up(&sizes, "ConstantPool", "ConstantPool", &jvm.pool_entries) &&
	    look_up(&fields, "InstanceKlass", "_constants", &jvm.class_pool) &&
	    look_up(&fields, "Klass", "_name", &jvm.class_name) &&
	    look_up(&fields, "Symbol", "_length", &jvm.symbol_length) &&
	    look_up(&fields, "Symbol", "_body", &jvm.symbol_text))
		atomic_store(&jvm.interpreter_size, interpreter_size);
}

void hotspot_tidy_class_name(char *name)
{
	char *lambda = strstr(name, "$$Lambda");

	if (lambda)
		lambda[strlen("$$Lambda")] = '\0';
	name[strcspn(name, "+.;")] = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

static uint16_t read_short(struct guard *guard, uintptr_t address)
{
	uint16_t value = 0;

	if (guard_allows(guard, address, sizeof(value)))
		memcpy(&value, (const void *)address, sizeof(value));
	return value;
}

static bool append_symbol(struct guard *guard, uintptr_t symbol, char name[MAX_JAVA_NAME])
{
	size_t at = strlen(name), length = read_short(guard, symbol + jvm.symbol_length);

	if (!length || at + length >= MAX_JAVA_NAME ||
	    !guard_allows(guard, symbol + jvm.symbol_text, length))
		return false;
	memcpy(name + at, (const void *)(symbol + jvm.symbol_text), length);
	name[at + length] = '\0';
	return true;
}

/* A frame that is being built has no method yet. Whatever else is there fails to lead back. */
bool hotspot_name_frame(const struct trace *trace, size_t index, struct guard *guard,
			char name[MAX_JAVA_NAME])
{
	size_t interpreter_size = atomic_load(&jvm.interpreter_size);
	uintptr_t slot = trace->cfas[index] - METHOD_BELOW_CFA;

	if (trace->ips[index] - 1 - jvm.interpreter_start >= interpreter_size ||
	    slot < trace_sp(trace, index))
		return false;

	uintptr_t method = guard_word(guard, guard_word(guard, slot) + jvm.method_constant_part);
	uintptr_t pool = guard_word(guard, method + jvm.method_pool);
	uintptr_t class = guard_word(guard, pool + jvm.pool_class);
	size_t name_index = read_short(guard, method + jvm.method_name_index);

	name[0] = '\0';
	if (!class || guard_word(guard, class + jvm.class_pool) != pool ||
	    !append_symbol(guard, guard_word(guard, class + jvm.class_name), name))
		return false;
	hotspot_tidy_class_name(name);
	text_append(name, MAX_JAVA_NAME, ".");
	return append_symbol(guard, guard_word(guard, pool + jvm.pool_entries + name_index * WORD),
			     name);
}
