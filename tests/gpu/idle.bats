#!/usr/bin/env bats
# stall.py keeps the GPU waiting for 3 s.
load helpers

# idle HOW [OPTION...]: leaves the idle stacks in idle.folded, and the summary in summary.txt.
idle() {
	need_torch
	perfpipe run -o out "${@:2}" -- python3 "$BATS_TEST_DIRNAME/stall.py" "$1" >printed
	perfpipe summary out >summary.txt
	perfpipe fold --event gpu-idle out >idle.folded
	echo "# idle: $(total <idle.folded) ns" >&3
}

@test "a loop that sleeps is found by its wait" {
	idle sleep --mode gpu
	between "$(total 'stall.py:nap;.*\[sleep\]' <idle.folded)" 2.9e9 3.2e9
}

@test "with no waits recorded, it is found by the launch that it delays" {
	idle sleep --mode gpu --no-wait
	between "$(total 'stall.py:step.*waiting for this launch' <idle.folded)" 2.9e9 3.5e9
}

@test "a loop that computes is found by its CPU stacks" {
	idle compress
	between "$(total 'stall.py:compress' <idle.folded)" 2.9e9 3.2e9
	between "$(share 'waiting for this launch' <idle.folded)" 0 3
}

@test "30 ms of computing and 10 of sleep are 75% and 25%" {
	idle both
	between "$(share stall.py:compress <idle.folded)" 72 78
	between "$(share 'stall.py:nap;.*\[sleep\]' <idle.folded)" 22 28
}

@test "a loop starved by its DataLoader has that line named, and the workers' hottest function" {
	local line
	line=$(grep -n 'for batch in loader' "$BATS_TEST_DIRNAME/stall.py" | cut -d: -f1)
	idle loader
	# A batch is announced on a pipe, and its shared memory comes over a socket.
	between "$(share 'stall.py:train;dataloader.py:.*__next__;.*\[(pipe|network)\]' <idle.folded)" 75 100
	contains "$(grep -A 2 '^GPU idle' summary.txt)" "stall.py:$line"
	contains "$(grep -A 1 "^DataLoader workers" summary.txt)" augment
	lacks "$(<summary.txt)" '[libcuda.so'
}
