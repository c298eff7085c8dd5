# The library that perfrec preloads into the command. It has an unwinder for x86-64 only.
SAMPLER := $(BUILD)/lib/perfpipe/libperfpipe_sampler.so
SAMPLER_GUEST := cfi cpython cpython_layout epilogue_x86_64 guard hotspot_layout linetable modules \
	trace_x86_64 utf8
SAMPLER_OBJECTS := $(patsubst %.c,$(BUILD)/obj/sampler/%.o,$(wildcard sampler_inject/*.c) \
	$(SAMPLER_GUEST:%=lib/guest/%.c))

# LD_PRELOAD names preload/$PLATFORM/NAME, so that a 32-bit program finds an empty library of its
# own kind and has nothing to complain of. See sample_layout.h for the name.
PRELOAD := $(BUILD)/lib/perfpipe/preload
PRELOAD_NAME := may-precede-libasan.so
PRELOAD_LINKS := $(patsubst %,$(PRELOAD)/%/$(PRELOAD_NAME),x86_64 haswell xeon_phi)
PRELOAD_EMPTY := $(PRELOAD)/i686/$(PRELOAD_NAME)

ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
SAMPLER_FILES := $(SAMPLER) $(PRELOAD_LINKS) $(PRELOAD_EMPTY)
endif

tools: $(SAMPLER_FILES)

# It is loaded into programs that have no sanitizer, so it never has one itself.
$(SAMPLER) $(SAMPLER_OBJECTS): SANITIZER :=

$(BUILD)/obj/sampler/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -DMAX_NATIVE_DEPTH=32000 -fPIC -fvisibility=hidden -fno-plt \
		-fasynchronous-unwind-tables -ffunction-sections -fdata-sections -MMD -MP -c $< -o $@

# Symbols are bound at the start, as a signal handler must not enter the loader.
$(SAMPLER): $(SAMPLER_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,now -Wl,-z,nodelete -Wl,-Bsymbolic -Wl,--gc-sections $^ -ldl -o $@

$(PRELOAD_LINKS): | $(SAMPLER)
	@mkdir -p $(@D)
	ln -sf ../../$(notdir $(SAMPLER)) $@

$(PRELOAD_EMPTY):
	@mkdir -p $(@D)
	$(CC) -m32 -shared -nostdlib -Wl,-z,noexecstack -x c /dev/null -o $@

$(BUILD)/tests/unit/launch_trace: $(patsubst %,$(BUILD)/obj/lib/guest/%.o,epilogue_x86_64 guard \
	modules trace_x86_64)

.PHONY: test-cpython
test-cpython: tools
	BUILD=$(abspath $(BUILD)) tests/cpython-suite
