/* The NVTX calls that open and close ranges, in each of their spellings. */
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "cupti_inject/ranges.h"
#include "cupti_inject/registry.h"
#include "guest/hash.h"
#include "guest/layout.h"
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
	struct name name;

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
