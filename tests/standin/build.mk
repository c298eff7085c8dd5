# The stand-in driver and CUPTI, and a program that uses them.
STANDIN := $(BUILD)/tests/standin
STANDIN_PLUGINS := $(STANDIN)/plugin_small.so $(STANDIN)/plugin_large.so

# Their stacks must be known, and like PyTorch's they must not be walkable by frame pointers.
STANDIN_COMPILE = $(CC) $(LANGUAGE) -I. -Ilib $(CUDA_INCLUDES) -Wall -Wextra -Wno-unused-parameter \
	$(if $(WERROR),-Werror) -O1 -g -fomit-frame-pointer -fno-optimize-sibling-calls -pthread
STANDIN_SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE))

.PHONY: standin test-tsan test-torch

ifdef HAVE_CUDA
test-build: standin
endif
standin: $(INJECT) $(STANDIN)/launcher $(STANDIN)/job $(STANDIN)/libcupti.so.13 $(STANDIN_PLUGINS) \
	$(STANDIN)/future_python.so

$(STANDIN)/libcuda.so.1: tests/standin/driver.c tests/standin/driver.h
	@mkdir -p $(@D)
	$(STANDIN_COMPILE) $(STANDIN_SANITIZER) -shared -fPIC -Wl,-soname,$(@F) $< -ldl -o $@

$(STANDIN)/libcupti.so.13: tests/standin/cupti.c $(STANDIN)/libcuda.so.1
	$(STANDIN_COMPILE) $(STANDIN_SANITIZER) -shared -fPIC -Wl,-Bsymbolic -Wl,-soname,$(@F) $^ -o $@

$(STANDIN)/launcher: tests/standin/launcher.c $(STANDIN)/libcuda.so.1
	$(STANDIN_COMPILE) $(STANDIN_SANITIZER) -Wl,-rpath,'$$ORIGIN' $^ -ldl -o $@

$(STANDIN)/libtorch_cpu.so: tests/standin/torch.c $(STANDIN)/libcuda.so.1
	$(STANDIN_COMPILE) $(STANDIN_SANITIZER) -shared -fPIC -fsemantic-interposition \
		-Wl,-soname,$(@F) $^ -o $@

$(STANDIN)/libproton.so: tests/standin/proton.c
	@mkdir -p $(@D)
	$(STANDIN_COMPILE) $(STANDIN_SANITIZER) -shared -fPIC -Wl,-soname,$(@F) $< -ldl -o $@

$(STANDIN)/job: tests/standin/job.c \
		$(addprefix $(STANDIN)/,libcuda.so.1 libcupti.so.13 libtorch_cpu.so libproton.so)
	$(STANDIN_COMPILE) $(STANDIN_SANITIZER) -Wl,-rpath,'$$ORIGIN' $^ -ldl -o $@

$(STANDIN)/plugin_large.so: VARIANT := -DNAME=in_large -DFRAME_BYTES=2048
$(STANDIN_PLUGINS): tests/standin/plugin.c
	@mkdir -p $(@D)
	$(STANDIN_COMPILE) -shared -fPIC $(VARIANT) $< -o $@

$(STANDIN)/future_python.so: tests/standin/future_python.c
	@mkdir -p $(@D)
	$(STANDIN_COMPILE) -shared -fPIC $< -o $@

# The unwinder needs no CUDA, so it is tested everywhere.
$(BUILD)/tests/unit/launch_trace: $(BUILD)/obj/lib/guest/trace.o \
	$(BUILD)/obj/lib/guest/cfi.o

# Each of these needs PyTorch 2, for which a CPU build will do.
TORCH_PYTHONS ?= python3
test-torch: tools standin
	for python in $(TORCH_PYTHONS); do \
		TORCH_PYTHON=$$python BUILD=$(abspath $(BUILD)) tests/run tests/torch/*.bats || exit; \
	done

# Only what runs inside the profiled program is built again.
test-tsan: tools
	$(MAKE) BUILD=$(BUILD)/tsan SANITIZE=thread standin
	BUILD=$(abspath $(BUILD)) GUEST_BUILD=$(abspath $(BUILD))/tsan tests/run \
		tests/cli/inject.bats tests/cli/inject-job.bats

# It writes packs as the library does.
$(BUILD)/tests/programs/gpu_records: LANGUAGE += -Ilib
$(BUILD)/tests/programs/gpu_records: lib/guest/layout.h lib/guest/pack.h
