# The pinned perf. `make` goes on without it, and tries only once; `make perf` insists.
PINNED_PERF := $(LIBEXEC)/perf-pinned
PERF_TRIED := $(BUILD)/obj/perf.tried
export PERF_TARBALL PERF_CACHE DEBIAN_MIRROR

.PHONY: perf

all: $(if $(PERF_TARBALL),perf,$(PERF_TRIED))

perf:
	perf_build/build $(PINNED_PERF)

$(PERF_TRIED): perf_build/pin perf_build/build
	@perf_build/build $(PINNED_PERF) || echo "The pinned perf was not built, so perfpipe will" \
		"use the system's. To try again: make perf [PERF_TARBALL=FILE]" >&2
	@mkdir -p $(@D) && touch $@
