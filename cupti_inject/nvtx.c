/* The NVTX calls that open and close ranges: the core ones, and those that carry a payload. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

/* The toolkits of early CUDA 12 lack the payload extension, or have a draft of it. */
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#endif

#include "cupti_inject/journal.h"
#include "cupti_inject/ranges.h"
#include "cupti_inject/registry.h"
#include "guest/hash.h"
#include "guest/utf8.h"

#define UNNAMED "(unnamed range)"

struct name {
	char text[MAX_RANGE_NAME];
};

static const char *narrow(const char *text)
{
	return text ? text : UNNAMED;
}

static const char *wide(const wchar_t *text, struct name *name)
{
	if (!text)
		return UNNAMED;
	utf8_encode((struct wide_text){ text, wcsnlen(text, sizeof(name->text)), sizeof(*text) },
		    name->text, sizeof(name->text));
	return name->text;
}

static const char *message(const nvtxEventAttributes_t *event, struct name *name)
{
	switch (event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
	case NVTX_MESSAGE_TYPE_ASCII:
		return narrow(event->message.ascii);
	case NVTX_MESSAGE_TYPE_UNICODE:
		return wide(event->message.unicode, name);
	case NVTX_MESSAGE_TYPE_REGISTERED:
		return narrow((const char *)event->message.registered);
	default:
		return UNNAMED;
	}
}

#ifdef NVTX3EXT_CBID_nvtxRangePushPayload

#define MAX_SCHEMAS 256
#define OLDEST_PAYLOAD_ABI 0x0103
#define NCCL_BYTES_ENTRY "Message size [bytes]"

/* What is read of a payload: the range's name, and how many bytes a collective moves. */
struct schema {
	nvtxDomainHandle_t domain;
	uint64_t id;
	nvtxPayloadSchemaEntry_t name, bytes; /* the type is 0 where there is none */
};

/* Added to under the journal's lock. */
static struct schema schemas[MAX_SCHEMAS];
static atomic_size_t schema_count;

static void find_entries(struct schema *schema, const nvtxPayloadSchemaAttr_t *attributes)
{
	bool is_counted = attributes->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES;

	for (size_t i = 0; is_counted ? i < attributes->numEntries : attributes->entries[i].type;
	     i++) {
		const nvtxPayloadSchemaEntry_t *entry = &attributes->entries[i];

		/* A later entry at offset 0 is one whose place was left for the tool to work out.
		 */
		if (i && !entry->offset)
			continue;
		if (entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE)
			schema->name = *entry;
		if (entry->type == NVTX_PAYLOAD_ENTRY_TYPE_SIZE && entry->name &&
		    strcmp(entry->name, NCCL_BYTES_ENTRY) == 0)
			schema->bytes = *entry;
	}
}

static uint64_t register_schema(nvtxDomainHandle_t domain,
				const nvtxPayloadSchemaAttr_t *attributes)
{
	static _Atomic uint64_t next_id = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;
	struct schema schema = { .domain = domain };

	if (!attributes || !attributes->entries)
		return 0;
	if (attributes->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID)
		schema.id = attributes->schemaId;
	if (!schema.id)
		schema.id = next_id++;
	if (attributes->type == NVTX_PAYLOAD_SCHEMA_TYPE_STATIC)
		find_entries(&schema, attributes);
	journal_lock();
	if ((schema.name.type || schema.bytes.type) && schema_count < MAX_SCHEMAS) {
		schemas[schema_count] = schema;
		schema_count++;
	}
	journal_unlock();
	return schema.id;
}

static const struct schema *schema_of(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data)
{
	for (size_t i = 0, count = schema_count; i < count; i++)
		if (schemas[i].id == data->schemaId && schemas[i].domain == domain)
			return &schemas[i];
	return NULL;
}

/* Copies the @size bytes at @entry's place, if the payload has them. */
static bool read_entry(const nvtxPayloadData_t *data, const nvtxPayloadSchemaEntry_t *entry,
		       void *to, size_t size)
{
	if (!entry->type || !data->payload || entry->offset > data->size ||
	    size > data->size - entry->offset)
		return false;
	memcpy(to, (const char *)data->payload + entry->offset, size);
	return true;
}

static const char *inline_text(const char *text, size_t room, struct name *name)
{
	size_t length = strnlen(text, room < sizeof(name->text) ? room : sizeof(name->text) - 1);

	memcpy(name->text, text, length);
	name->text[length] = '\0';
	return name->text;
}

static const char *name_in(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data,
			   struct name *name)
{
	const struct schema *schema = schema_of(domain, data);
	const nvtxPayloadSchemaEntry_t *entry = schema ? &schema->name : NULL;
	const char *text = data->payload;

	if (text && data->schemaId == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING)
		return inline_text(text, data->size, name);
	if (!text || !entry || entry->offset >= data->size)
		return NULL;
	if (entry->type != NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE) {
		if (entry->type != NVTX_PAYLOAD_ENTRY_TYPE_CSTRING &&
		    entry->type != NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8)
			return NULL;
		if (entry->arrayOrUnionDetail || (entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY))
			return inline_text(text + entry->offset, data->size - entry->offset, name);
		if (entry->flags & (NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE |
				    NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE))
			return NULL;
	}
	return read_entry(data, entry, (void *)&text, sizeof(text)) ? text : NULL;
}

static const char *payload_name(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data,
				size_t count, struct name *name)
{
	const char *text = NULL;

	for (size_t i = 0; data && i < count; i++)
		text = name_in(domain, &data[i], name) ?: text;
	return narrow(text);
}

/* NCCL names a collective's range with a registered string, and gives it one payload. */
static bool find_collective(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event,
			    struct collective *collective)
{
	const nvtxPayloadData_t *data;
	const struct schema *schema;

	if (!event || event->payloadType != NVTX_PAYLOAD_TYPE_EXT || event->reserved0 < 1 ||
	    event->messageType != NVTX_MESSAGE_TYPE_REGISTERED)
		return false;
	data = (const void *)(uintptr_t)event->payload.ullValue;
	schema = data ? schema_of(domain, data) : NULL;
	collective->name = narrow((const char *)event->message.registered);
	return schema &&
	       read_entry(data, &schema->bytes, &collective->bytes, sizeof(collective->bytes));
}

static int push_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data, size_t count)
{
	struct name name;

	return ranges_push((uintptr_t)domain, payload_name(domain, data, count, &name));
}

static int pop_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data, size_t count)
{
	(void)data, (void)count;
	return ranges_pop((uintptr_t)domain);
}

static nvtxRangeId_t start_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t *data,
				   size_t count)
{
	struct name name;

	return ranges_start(payload_name(domain, data, count, &name));
}

static void end_payload(nvtxDomainHandle_t domain, nvtxRangeId_t id, const nvtxPayloadData_t *data,
			size_t count)
{
	(void)domain, (void)data, (void)count;
	ranges_end(id);
}

static uint8_t is_enabled(nvtxDomainHandle_t domain)
{
	(void)domain;
	return true;
}

EXPORTED int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module);

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
	intptr_t *slots;

	if (module->moduleId != NVTX_EXT_PAYLOAD_MODULEID ||
	    module->compatId < OLDEST_PAYLOAD_ABI || !module->segmentsCount ||
	    module->segments[0].slotCount <= NVTX3EXT_CBID_nvtxDomainIsEnabled ||
	    !getenv(RAW_DIRECTORY_VARIABLE))
		return 0;
	slots = module->segments[0].functionSlots;
	slots[NVTX3EXT_CBID_nvtxPayloadSchemaRegister] = (intptr_t)register_schema;
	slots[NVTX3EXT_CBID_nvtxRangePushPayload] = (intptr_t)push_payload;
	slots[NVTX3EXT_CBID_nvtxRangePopPayload] = (intptr_t)pop_payload;
	slots[NVTX3EXT_CBID_nvtxRangeStartPayload] = (intptr_t)start_payload;
	slots[NVTX3EXT_CBID_nvtxRangeEndPayload] = (intptr_t)end_payload;
	slots[NVTX3EXT_CBID_nvtxDomainIsEnabled] = (intptr_t)is_enabled;
	return 1;
}

#else
#define find_collective(domain, event, collective) false
#endif

static int push_narrow(const char *text)
{
	return ranges_push(0, narrow(text));
}

static int push_wide(const wchar_t *text)
{
	struct name name;

	return ranges_push(0, wide(text, &name));
}

static int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
	struct collective collective;
	struct name name;

	if (find_collective(domain, event, &collective))
		return ranges_push_collective((uintptr_t)domain, collective);
	return ranges_push((uintptr_t)domain, message(event, &name));
}

static int push_event(const nvtxEventAttributes_t *event)
{
	return push_in_domain(NULL, event);
}

static int pop_in_domain(nvtxDomainHandle_t domain)
{
	return ranges_pop((uintptr_t)domain);
}

static int pop(void)
{
	return ranges_pop(0);
}

static nvtxRangeId_t start_narrow(const char *text)
{
	return ranges_start(narrow(text));
}

static nvtxRangeId_t start_wide(const wchar_t *text)
{
	struct name name;

	return ranges_start(wide(text, &name));
}

static nvtxRangeId_t start_event(const nvtxEventAttributes_t *event)
{
	struct name name;

	return ranges_start(message(event, &name));
}

static nvtxRangeId_t start_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
	(void)domain;
	return start_event(event);
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
	(void)domain;
	ranges_end(id);
}

/* The handle is a copy of the text. */
static nvtxStringHandle_t register_narrow(nvtxDomainHandle_t domain, const char *text)
{
	(void)domain;
	return (nvtxStringHandle_t)registry_keep(narrow(text));
}

static nvtxStringHandle_t register_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
	struct name name;

	return register_narrow(domain, wide(text, &name));
}

/* A domain only keeps its pushes apart from others', and one name is one domain. */
static nvtxDomainHandle_t domain_narrow(const char *text)
{
	text = narrow(text);
	return (nvtxDomainHandle_t)(uintptr_t)XXH3_64bits(text, strlen(text));
}

static nvtxDomainHandle_t domain_wide(const wchar_t *text)
{
	struct name name;

	return domain_narrow(wide(text, &name));
}

#define HOOK(module, call, function)                                  \
	{                                                             \
		NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, \
			(NvtxFunctionPointer)(function)               \
	}

static const struct hook {
	NvtxCallbackModule module;
	unsigned id;
	NvtxFunctionPointer function;
} hooks[] = {
	HOOK(CORE, RangePushA, push_narrow),
	HOOK(CORE, RangePushW, push_wide),
	HOOK(CORE, RangePushEx, push_event),
	HOOK(CORE, RangePop, pop),
	HOOK(CORE, RangeStartA, start_narrow),
	HOOK(CORE, RangeStartW, start_wide),
	HOOK(CORE, RangeStartEx, start_event),
	HOOK(CORE, RangeEnd, ranges_end),
	HOOK(CORE2, DomainRangePushEx, push_in_domain),
	HOOK(CORE2, DomainRangePop, pop_in_domain),
	HOOK(CORE2, DomainRangeStartEx, start_in_domain),
	HOOK(CORE2, DomainRangeEnd, end_in_domain),
	HOOK(CORE2, DomainRegisterStringA, register_narrow),
	HOOK(CORE2, DomainRegisterStringW, register_wide),
	HOOK(CORE2, DomainCreateA, domain_narrow),
	HOOK(CORE2, DomainCreateW, domain_wide),
};

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

/* Each library that includes NVTX has a table of its own, and calls this once. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
	const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);

	if (!callbacks || !getenv(RAW_DIRECTORY_VARIABLE))
		return 0;
	for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
		NvtxFunctionTable table;
		unsigned size;

		if (callbacks->GetModuleFunctionTable(hook->module, &table, &size) &&
		    hook->id < size && table[hook->id])
			*table[hook->id] = hook->function;
	}
	return 1;
}
