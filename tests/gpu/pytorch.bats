#!/usr/bin/env bats
# PyTorch programs whose launch sites are known, on a real GPU.
load helpers

# record SCRIPT [ARGUMENT...]: leaves kernel counts by stack in got.
record() {
	need_torch
	script=$BATS_TEST_DIRNAME/$1
	perfpipe run --mode gpu -o out -- python3 "$script" "${@:2}" >printed
	by_line --count --event gpu >got
	assert_nothing_lost
}

# The frame of the script's line that has this text.
at() {
	echo "@${script##*/}:$(grep -n "$1" "$script" | cut -d: -f1)"
}

# share REGEX: the percentage of the GPU's time on such stacks.
share() {
	by_line --event gpu >weights
	awk -v part="$(total "$1" <weights)" -v all="$(total <weights)" 'BEGIN { print 100 * part / all }'
}

@test "each Python line gets its exact count: threads, a child, Triton, compile and graphs" {
	record sites.py
	count ";two_lines$(at 'the first line');add$(at 'x.add_');.*;aten::add_" 100
	count ";two_lines$(at 'the second line');add@" 37
	count '[;.]run@threading.py:[0-9]+;in_thread@[^;]*;add@' 250
	count ';spawn_main@.*;in_child@[^;]*;add@' 61
	count ';with_triton@.*;double_kernel_.g.' 23
	count ';with_cublas@.*;aten::mm;.*gemm[^;]*_.g.' 7
	count ';with_compile@.*;triton_[^;]*_.g.' 9
	count ';replay@sites.py.*;cuGraphLaunch;.captured.;.*;main@[^;]*;add@.*Functor.*add' 100
	count '^[^;]*;my range;.*;in_range@' 6
	count ';copies@.*;memcpy HtoD_.g.' 1
	count ';copies@.*;memcpy DtoH_.g.' 1
	between "$(total ';backward@sites.py:[0-9]+;.autograd backward.;SinBackward0;' <got)" 1 3
	count unattributed 0
}

@test "every kernel of the benchmark is matched" {
	record ../bench/workloads/torch_overhead.py
	echo "# $(total <got) kernels, copies and memsets; $(total unattributed <got) unattributed" >&3
	count '[;.]work@torch_overhead.py:[0-9]+;[^@]*;aten::add_' 120000
	count 'unattributed|truncated' 0
}

@test "backward kernels, waits, the peak of memory and a failed allocation are on their lines" {
	record training.py
	backward='[^@]*;.autograd backward.'
	count "$(at 'the sigmoid')$backward;SigmoidBackward0;" 5
	count "$(at 'the sigmoid')$backward;AccumulateGrad;" 4
	count "$(at 'the view')$backward;SliceBackward0;" 10
	count "$(at 'the custom function').*$backward;DoubleBackward;" 5
	count "$(at 'the plain checkpoint').*$(at 'the block')$backward;TanhBackward0;.*tanh_backward" 5
	count "$(at 'the reentrant').*;CheckpointFunctionBackward;.*$(at 'the block')$backward;TanhBackward0;" 5
	count "$(at 'the other thread')$backward;TanhBackward0;" 1
	count '^[^;]*;.autograd backward.' 0

	by_line --count --event gpu-wait >got
	count "$(at 'the item');" 3
	by_line --event gpu-wait >got
	between "$(total "$(at 'the item');" <got)" 55e6 110e6
	between "$(total "$(at 'the copy');" <got)" 36e6 75e6

	by_line --event gpu-memory >got
	count '' "$(<printed)"
	count "$(at 'the kept tensor') " $((64 << 20))
	count "$(at 'the brief tensor') " $((256 << 20))
	count "$(at 'the later tensor') " 0
	by_line --event gpu-alloc >got
	count "$(at 'the brief tensor') " $((3 * 256 << 20))
	by_line --event gpu-oom >got
	count "$(at 'the failure') " $((1 << 40))
	by_line --event gpu-oom-held >got
	count "$(at 'the later tensor') " $((32 << 20))
	count "$(at 'the brief tensor') " 0
}

@test "expandable segments are not counted beside their tensors" {
	PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True record ../../examples/train.py
	same "$(by_line --event gpu-memory | total)" "$(awk '{ print $(NF - 1) }' printed)"
	between "$(share '@train.py')" 99 100
}

assert_both_profilers_saw_everything() {
	count ';before@' 10
	count ';during@.*;aten::add_' 200
	count ';after@' 30
	same "$(cut -d ' ' -f 1-3 printed | xargs)" "100 100 100 100 100 100"
	ours=$(by_line --event gpu | total ';during@.*;aten::add_')
	between "$(awk -v ours="$ours" '{ sum += $4 } END { print sum * 1000 / ours }' printed)" 0.99 1.01
}

@test "torch.profiler sees every kernel with its true time, and so do we" {
	record beside_profiler.py
	assert_both_profilers_saw_everything
}

@test "so it does when it takes CUPTI's buffers without subscribing" {
	KINETO_USE_DAEMON=1 record beside_profiler.py
	assert_both_profilers_saw_everything
}

@test "Proton sees every kernel, and so do we" {
	need_module triton
	record beside_proton.py
	count ';add@.*;aten::add_' 140
	same "$(<printed)" 100
}

@test "GPT-2 in training has 99% of its GPU time on a line, and the peak that PyTorch gives" {
	need_module transformers
	record gpt2.py train
	echo "# $(share '@gpt2.py')% is under the script, $(share 'autograd backward')% is backward" >&3
	between "$(share '@gpt2.py')" 99 100
	same "$(by_line --event gpu-memory | total)" "$(<printed)"
}

@test "GPT-2 under torch.compile has every graph node under the code that captured it" {
	need_module transformers
	record gpt2.py compile
	between "$(total ';cuGraphLaunch;.captured.;' <got)" 1000 1e6
	count ';cuGraphLaunch;[^;]*$' 0
	between "$(share '@gpt2.py')" 99 100
	same "$(by_line --event gpu-memory | total)" "$(<printed)"
}

@test "under torchrun, NCCL leaves no range open, and a collective has its name and bytes" {
	need_module transformers
	script=$BATS_TEST_DIRNAME/gpt2.py
	perfpipe run --mode gpu -o out -- python3 -m torch.distributed.run --nproc-per-node 1 \
		--master-addr 127.0.0.1 "$script" ddp
	by_line --count --event gpu >got
	assert_nothing_lost
	count 'ncclCommInit.*aten::(mm|addmm);' 0
	count "$(at all_gather_into);.*;ncclAllGather 4096 bytes;" 1
	count "$(at all_to_all_single);.*;nccl[A-Za-z]* 4096 bytes" 1
}

@test "JAX's kernels are under the line that called the compiled step" {
	need_module jax
	XLA_PYTHON_CLIENT_PREALLOCATE=false record mlp_jax.py
	between "$(total "$(at 'the step');" <got)" 1000 1e5
	count unattributed 0
}

@test "a forked child is recorded if it starts CUDA, and data loaders add nothing" {
	record forks.py
	count ';before_cuda@' 17
	count ';with_loaders@.*;aten::add_' 40
	count ';with_loaders@.*;memcpy HtoD' 40
	same "$(find out/gpu -type f | wc -l)" 2
}
