# Everything built goes under $(BUILD), laid out as it is installed.
VERSION := 0.1.0

BUILD = build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
CUDA_HOME ?= /usr/local/cuda

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64
INCLUDES := -Ilib -I. -DPERFPIPE_VERSION='"$(VERSION)"'
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
COMPILE = $(CC) $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(SANITIZER) $(CPPFLAGS) $(CFLAGS) -pthread
LINK = $(CC) $(SANITIZER) $(CFLAGS) $(LDFLAGS) -pthread

# Where the system has static libraries they are linked in, so that the tools need only glibc.
# Only the static yajl has a name of its own.
YAJL = $(if $(STATIC_LIBS),-lyajl_s,-lyajl)
LIBRARIES = -ldw -lelf -liberty -ldeflate -lzstd -llzma -lbz2 -lz $(YAJL)
STATIC_LIBS ?= $(filter /%,$(shell $(CC) -print-file-name=libdw.a))
LDLIBS += $(if $(STATIC_LIBS),-Xlinker -Bstatic $(LIBRARIES) -Xlinker -Bdynamic,$(LIBRARIES)) \
	-ldl -lm

LIBEXEC := $(BUILD)/libexec/perfpipe
LIB := $(BUILD)/obj/libperfpipe.a
LIB_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out lib/guest/%,$(wildcard lib/*/*.c lib/*/*/*.c)))
# The wait collector reads CPython's frames from outside, with the same tables.
LIB_OBJECTS += $(patsubst %,$(BUILD)/obj/lib/guest/%.o,cpython_layout hotspot_layout linetable utf8)
FILTERS := $(patsubst tools/%.c,$(LIBEXEC)/%,$(filter-out tools/perfpipe.c,$(wildcard tools/*.c)))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all tools setup setup-ci demo lint clean

all: tools
tools: $(BUILD)/bin/perfpipe $(FILTERS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

$(LIB): $(LIB_OBJECTS)
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/bin/perfpipe: $(BUILD)/obj/tools/perfpipe.o $(LIB)
	@mkdir -p $(@D)
	$(LINK) $^ $(LDLIBS) -o $@

$(FILTERS): $(LIBEXEC)/%: $(BUILD)/obj/tools/%.o $(LIB)
	@mkdir -p $(@D)
	$(LINK) $^ $(LDLIBS) -o $@

# What is named after setup must wait for it, even under -j. setup builds on every core itself.
ifneq ($(filter setup%,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

setup:
	@scripts/setup scripts/packages.txt
	@rm -f $(PERF_TRIED)
	@$(MAKE) -s -j$$(nproc) all

setup-ci:
	scripts/setup scripts/packages.txt scripts/packages-ci.txt
	scripts/test-tools

demo: all $(BUILD)/examples/demo
	$(BUILD)/bin/perfpipe run --force -o $(BUILD)/demo -- $(BUILD)/examples/demo

$(BUILD)/examples/demo: examples/demo.c
	@mkdir -p $(@D)
	$(CC) -O1 -g $< -o $@

lint:
	scripts/lint

clean:
	rm -rf $(BUILD)

include $(wildcard */build.mk)
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
