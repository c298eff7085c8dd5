#!/usr/bin/env bats
load helpers

@test "the summary has totals, matches, the idle cause, watts, losses and notes" {
	stream >in.pp <<-'END'
		sample | 1.0 | 1 | 1 | - | cpu-clock(ns) | 3 | 3000000 | main;load | app
		sample | 1.1 | 1 | 1 | - | cpu-clock(ns) | 1 | 1000000 | main;step | app
		sample | 1.2 | 1 | 1 | - | gpu(ns) | 9 | 900000 | main;step;gemm | app | 0 | 7 | - | - | ;;g
		sample | 1.3 | 1 | - | - | gpu(ns) | 1 | 60000 | [unattributed];gemm | app | 0 | 7 | - | - | m;g
		sample | 1.4 | 1 | 1 | - | gpu(ns) | 1 | 40000 | main;copy | app | 0 | 7 | - | 4096 | ;g
		sample | 1.0 | 1 | 1 | - | gpu-idle(ns) | 1 | 1200000 | main;step | app
		sample | 1.0 | 1 | 1 | - | gpu-idle(ns) | 1 | 900000 | main;load;inflate | app | - | - | - | - | p;p;
		sample | 1.0 | 1 | 1 | - | gpu-idle(ns) | 1 | 900000 | main;load;read | app | - | - | - | - | p;p;k
		sample | 1.2 | 1 | 1 | - | energy(uJ) | 1 | 2500000 | main;step;gemm | app
		counter | - | gpu0 | busy | 1000000 | ns
		counter | - | gpu0 | idle | 3000000 | ns
		counter | - | gpu0 | mean-power | 250 | W
		lost | - | - | read | 2 | overflow | samples
		note | perfrec | used cpu-clock
	END
	perfpipe summary -n 1 in.pp >got
	diff -u - got <<-'END'
		CPU: 4.00 ms in 4 samples, 2 stacks
		   75.0%   3.00 ms  load
		GPU: 1.00 ms in 11 calls, 3 stacks
		  9 of 10 kernels matched to a launch stack; 1 under [unattributed]
		  1 of 1 copies and memsets matched to a launch stack
		   96.0%    960 us  gemm
		GPU idle: 3.00 ms, 75.0% of the GPU's time
		  top cause, 60.0%: main > load
		Energy: 2.50 J, a mean of 250.0 W
		  100.0%    2.50 J  gemm
		Lost:
		  read: lost 2 samples: overflow
		Notes:
		  perfrec: used cpu-clock
	END
}

@test "the summary of an empty profile says why" {
	stream </dev/null | perfpipe summary >got
	same "$(cat got)" $'The profile is empty: the input has no samples\nLost: nothing'
}

# cause STACK DETAIL...: the top cause, when each of these stacks has as much idle time.
cause() {
	printf 'sample | - | 1 | 1 | - | gpu-idle(ns) | 1 | 10 | %s | app | - | - | - | - | %s\n' "$@" |
		stream | perfpipe summary | sed -n 's/^  top cause, //p'
}

@test "many stacks make one idle cause" {
	same "$(cause 'main;load;malloc' ';;,libc.so.6' 'main;load;read' ';;k' main '')" "66.7%: main > load"
	same "$(cause 'eval;deflate;fill' ',python3.12;,libz.so;,libz.so' 'call;deflate' ',python3.12;,libz.so')" \
		"100.0%: deflate, called from Python"
	contains "$(cause 'eval;malloc' ',libpython3.so;,libc.so.6' gc ,libpython3.so)" "100.0%: Python code"
	contains "$(cause 'load;copy;[waiting for this launch]' 'p;;m')" "100.0%: load, whose launch came late"
}
