#!/usr/bin/env bats
# stall.py keeps the GPU waiting for 3 s.
load helpers

# idle HOW [OPTION...]: leaves the idle stacks in idle.folded.
idle() {
	need_torch
	perfpipe run -o out "${@:2}" -- python3 "$BATS_TEST_DIRNAME/stall.py" "$1"
	perfpipe correlate --idle out/profile.pp | perfpipe fold >idle.folded
	echo "# idle: $(total <idle.folded) ns" >&3
}

@test "a loader that sleeps is found by the launch that it delays" {
	idle sleep --mode gpu
	between "$(total 'stall.py:load_batch.*waiting for this launch' <idle.folded)" 2.9e9 3.5e9
}

@test "a loader that computes is found by its CPU stacks" {
	need_perf
	idle compress
	between "$(total 'deflate|libz|stall.py:load_batch' <idle.folded)" 2.5e9 3.5e9
	between "$(share 'waiting for this launch' <idle.folded)" 0 20
}
