#!/usr/bin/env bats
# PyTorch programs whose launch sites are known, on a real GPU.
load helpers

# record SCRIPT: leaves kernel counts by stack in got, with the lines of Python frames.
record() {
	need_torch
	perfpipe run --mode gpu -o out -- python3 "$BATS_TEST_DIRNAME/$1" >printed
	perfpipe fold --raw --count --event gpu out/profile.pp |
		sed -E 's/ \([^;]*\/([^;/]*\.py:[0-9]+)\)/@\1/g' >got
	same "$(grep ^lost out/profile.pp)" ""
}

# count REGEX EXPECTED
count() {
	same "$1: $(total "$1" <got)" "$1: $2"
}

line_of() {
	grep -n "$1" "$BATS_TEST_DIRNAME/sites.py" | cut -d: -f1
}

@test "each Python line gets its exact count: threads, a child, Triton, compile and graphs" {
	record sites.py
	count ";two_lines@sites.py:$(line_of 'the first line');add@sites.py:$(line_of 'x.add_');.*;aten::add_" 100
	count ";two_lines@sites.py:$(line_of 'the second line');add@" 37
	count ';run@threading.py:[0-9]+;in_thread@[^;]*;add@' 250
	count ';spawn_main@.*;in_child@[^;]*;add@' 61
	count ';with_triton@.*;double_kernel_.g.' 23
	count ';with_cublas@.*;aten::mm;.*gemm[^;]*_.g.' 7
	count ';with_compile@.*;triton_[^;]*_.g.' 9
	count ';replay@sites.py.*;cuGraphLaunch;.*Functor.*add' 100
	count '^[^;]*;my range;.*;in_range@' 6
	count ';copies@.*;memcpy HtoD_.g.' 1
	count ';copies@.*;memcpy DtoH_.g.' 1
	between "$(total ';.autograd backward.;.*SinBackward0' <got)" 1 3
	count unattributed 0
}

@test "every kernel of the benchmark is matched" {
	record ../bench/workloads/torch_overhead.py
	echo "# $(total <got) kernels, copies and memsets; $(total unattributed <got) unattributed" >&3
	count ';work@torch_overhead.py:[0-9]+;[^@]*;aten::add_' 120000
	count 'unattributed|truncated' 0
}

@test "beside torch.profiler the program runs on, and we keep every kernel" {
	record beside_profiler.py
	contains "$(<printed)" "sum 60;"
	count ';before@' 10
	count ';during@' 20
	count ';after@' 30
}

@test "a forked child is recorded if it starts CUDA, and data loaders add nothing" {
	record forks.py
	count ';before_cuda@' 17
	count ';with_loaders@.*;aten::add_' 40
	count ';with_loaders@.*;memcpy HtoD' 40
	same "$(find out/gpu -type f | wc -l)" 2
}
