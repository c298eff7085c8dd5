/*
 * uprobe.h - a kernel probe on the injection library's launch marker. It needs root.
 *
 * Its event is perfpipe_PID:launch, and its one argument, "id", is the correlation id.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct uprobe;

/* Also removes the probes of processes that were killed. Returns NULL and fills @err. */
struct uprobe *uprobe_new(struct error *err);

/* Removes the probe, which no perf may still be using. Accepts NULL. */
void uprobe_free(struct uprobe *probe);
DEFINE_AUTO(uprobe)

/* As perf's -e takes it. */
const char *uprobe_event(const struct uprobe *probe);

#define UPROBE_TEST_CALLS 100

/* Calls the marker here, with no GPU, and checks that the probe fires with the right argument. */
bool uprobe_self_test(const struct uprobe *probe, struct error *err);
