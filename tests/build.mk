# The tests, the programs that they profile, the fuzzers and the benchmarks.
UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*.c))
TEST_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/programs/*.c))
FUZZ_REPLAYS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/fuzz/*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))

.PHONY: test test-build bench

test-build: all $(UNIT_TESTS) $(TEST_PROGRAMS) $(FUZZ_REPLAYS)

test: test-build
	BUILD=$(abspath $(BUILD)) tests/run $(TESTS)

bench: test-build
	BUILD=$(abspath $(BUILD)) tests/bench/run $(BENCH)

$(BUILD)/obj/tests/%.o: WARNINGS += -Wno-conversion -Wno-unused-parameter

$(BUILD)/obj/libtestsupport.a: $(TEST_SUPPORT)
	@rm -f $@
	$(AR) qcs $@ $^

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/libtestsupport.a $(LIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(LDLIBS) -o $@

# Outside `make fuzz`, a fuzzer takes its main() from tests/support/replay.c.
$(FUZZ_REPLAYS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/libtestsupport.a $(LIB)
	@mkdir -p $(@D)
	$(LINK) $(FUZZ_ENGINE) $^ $(LDLIBS) -o $@

# What is profiled is built the same way whatever the flags, so that its stacks are known.
$(TEST_PROGRAMS): $(BUILD)/%: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -Wall -Wextra -O1 -g -fno-omit-frame-pointer -pthread $< -ldl -lm -o $@

# `make fuzz FUZZ=stream FUZZ_SECONDS=60` runs one for a minute. Findings land in build/fuzz/found/.
FUZZ ?= $(notdir $(FUZZ_REPLAYS))
FUZZ_SECONDS ?= 300
FUZZ_BUILD := $(BUILD)/fuzz

.PHONY: fuzz fuzz-build

fuzz: $(FUZZ:%=fuzz-run-%)

fuzz-build:
	$(MAKE) CC=clang BUILD=$(FUZZ_BUILD) SANITIZE=fuzzer-no-link,address,undefined \
		FUZZ_ENGINE=-fsanitize=fuzzer $(FUZZ:%=$(FUZZ_BUILD)/tests/fuzz/%)

fuzz-run-%: fuzz-build
	@mkdir -p $(FUZZ_BUILD)/corpus/$* $(FUZZ_BUILD)/found
	$(FUZZ_BUILD)/tests/fuzz/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 -close_fd_mask=3 \
		-verbosity=0 -print_funcs=0 -print_final_stats=1 \
		-artifact_prefix=$(FUZZ_BUILD)/found/$*- \
		$(FUZZ_BUILD)/corpus/$* tests/fuzz/corpus/$*
