# The tests and the benchmark that need a GPU. Building them does not.
NVCC ?= $(CUDA_HOME)/bin/nvcc
GPU_PROGRAMS := $(BUILD)/tests/gpu
CUPTI_FOLDERS := $(wildcard $(CUDA_HOME)/lib64 $(CUDA_HOME)/extras/CUPTI/lib64)

.PHONY: gpu-build test-gpu bench-gpu

gpu-build: all $(addprefix $(GPU_PROGRAMS)/,sites graphs indirect from_device) \
	$(GPU_PROGRAMS)/floor.so

# For a tree that was built on another machine: make -o gpu-build test-gpu
test-gpu: gpu-build
	@nvidia-smi -L || { echo "make test-gpu needs an NVIDIA GPU." >&2; false; }
	BUILD=$(abspath $(BUILD)) tests/run $(or $(TESTS),tests/gpu/*.bats)
	$(if $(TESTS),,$(BENCH_GPU))

BENCH_GPU = BUILD=$(abspath $(BUILD)) tests/gpu/bench

bench-gpu: gpu-build
	$(BENCH_GPU)

NVCC_LINK = $(NVCC) -g -Xcompiler -fno-optimize-sibling-calls $< -L$(CUDA_HOME)/lib64/stubs -lcuda -o $@

$(GPU_PROGRAMS)/%: tests/gpu/%.cu
	@mkdir -p $(@D)
	$(NVCC_LINK)

$(GPU_PROGRAMS)/from_device: tests/gpu/indirect.cu
	@mkdir -p $(@D)
	$(NVCC_LINK) -rdc=true -lcudadevrt

$(GPU_PROGRAMS)/floor.so: tests/gpu/floor.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(CUDA_INCLUDES) -Wall -Wextra -O2 -shared -fPIC $< \
		$(foreach folder,$(CUPTI_FOLDERS),-L$(folder) -Wl,-rpath,$(folder)) -lcupti -o $@
