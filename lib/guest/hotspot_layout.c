#include "guest/hotspot_layout.h"

#include "guest/text.h"

#define WORD sizeof(uintptr_t)

void hotspot_tidy_class_name(char *name)
{
	char *lambda = strstr(name, "$$Lambda");

	if (lambda)
		lambda[strlen("$$Lambda")] = '\0';
	name[strcspn(name, "+.;")] = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

/* The number of @size bytes at @address, or 0. */
static uintptr_t read_number(struct hotspot_memory memory, uintptr_t address, size_t size)
{
	uintptr_t value = 0;

	return memory.read(memory.context, address, &value, size) ? value : 0;
}

static bool append_symbol(const struct hotspot_layout *layout, struct hotspot_memory memory,
			  uintptr_t slot, char name[MAX_JAVA_NAME])
{
	uintptr_t symbol = read_number(memory, slot, WORD);
	size_t length = read_number(memory, symbol + layout->symbol_length, sizeof(uint16_t));
	size_t at = strlen(name);

	if (!length || at + length >= MAX_JAVA_NAME ||
	    !memory.read(memory.context, symbol + layout->symbol_text, name + at, length))
		return false;
	name[at + length] = '\0';
	return true;
}

/* A frame that is being built has no method yet. Whatever else is there fails to lead back. */
bool hotspot_name_method(const struct hotspot_layout *layout, struct hotspot_memory memory,
			 uintptr_t address, char name[MAX_JAVA_NAME])
{
	uintptr_t method = read_number(memory, address + layout->method_constant_part, WORD);
	uintptr_t pool = read_number(memory, method + layout->method_pool, WORD);
	uintptr_t class = read_number(memory, pool + layout->pool_class, WORD);
	size_t index = read_number(memory, method + layout->method_name_index, sizeof(uint16_t));

	name[0] = '\0';
	if (!class || read_number(memory, class + layout->class_pool, WORD) != pool ||
	    !append_symbol(layout, memory, class + layout->class_name, name))
		return false;
	hotspot_tidy_class_name(name);
	text_append(name, MAX_JAVA_NAME, ".");
	return append_symbol(layout, memory, pool + layout->pool_entries + index * WORD, name);
}
