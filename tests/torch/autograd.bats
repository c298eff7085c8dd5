#!/usr/bin/env bats
# The hooks into PyTorch, with the real PyTorch of $TORCH_PYTHON and the stand-in GPU.
load ../cli/helpers
load ../cli/standin

setup() {
	common_setup
	need_standin
	script=$BATS_TEST_DIRNAME/autograd.py
}

record() {
	inject "$TORCH_PYTHON" "$script" "$STANDIN/libcuda.so.1" "$@"
	perfpipe correlate -q --strict gpu >out.pp
	same "$(grep ^note out.pp)" ""
	by_line --event gpu --count >got
}

# The frame of the script's line that ends in this text.
at() {
	echo "@autograd.py:$(grep -n "$1\$" "$script" | cut -d: -f1)"
}

@test "a node's work is under the line that made the node, whatever kind it is" {
	record steps threads failure
	count "$(at 'the first sine');.autograd backward.;SinBackward0;.*;first_" 3
	count "$(at 'the first sine');.autograd backward.;AccumulateGrad;.*;accumulate_" 3
	count "$(at 'the second sine');.autograd backward.;SinBackward0;.*;second_" 3
	count "$(at 'the view');.autograd backward.;ViewBackward0;.*;view_" 3
	count "$(at 'the custom function');.*.autograd backward.;DoubleBackward;.*;custom_" 3
	count "$(at 'the plain checkpoint');.*$(at 'the block');.autograd backward.;CosBackward0;" 3
	count "$(at 'the reentrant checkpoint');.*;CheckpointFunctionBackward;.*$(at 'the block');.autograd backward.;CosBackward0;" 3
	count ';left@[^;]*;.autograd backward.;SinBackward0;.*;left_' 50
	count ';right@[^;]*;.autograd backward.;SinBackward0;.*;right_' 50
	count ';failure@[^;]*;launch@.*;afterwards_' 1
	count 'autograd backward.*;afterwards_' 0
	count '' 122
}

@test "so is that of a compiled region" {
	"$TORCH_PYTHON" -c 'import torch; torch.compile(abs)' || skip "this PyTorch cannot compile here"
	record compiled
	count "$(at 'the compiled call');.*;CompiledFunctionBackward;.*;compiled_" 2
}

@test "a forward stack outlives the library's tables" {
	record many-stacks
	count ';many_stacks@[^;]*;left@[^;]*;.autograd backward.;SinBackward0;' 1
}

@test "a PyTorch that is imported after CUDA has started is followed once it has launched" {
	await_first_kernel() {
		until perfpipe cupti-dump gpu 2>/dev/null | grep ^kernel >/dev/null || ((SECONDS > 200)); do
			sleep 0.2
		done
		sleep 2
	}
	await_first_kernel | record imported-late
	count ';right@[^;]*;.autograd backward.;SinBackward0;.*;right_' 1
}

@test "tensors are held by their lines, and the peak is PyTorch's own" {
	record tensors
	by_line --event gpu-memory >got
	count '' 5500
	count "$(at 'the weights');" 1000
	count "$(at 'the activations');" 4000
	count unattributed 500
	by_line --event gpu-oom >got
	count "$(at 'the failure') " 9000
	by_line --event gpu-oom-held >got
	count '' 1800
	count "$(at 'the result');" 300
	same "$(perfpipe expand out.pp | awk -F'\t' '$1 == "sample" { print $11 }' | sort -u)" 1
}
