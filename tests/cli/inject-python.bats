#!/usr/bin/env bats
# Python frames at each launch, for every CPython that is supported, without a GPU.
load helpers
load standin

setup() {
	common_setup
	need_standin
	# A library that was built with ASan needs its runtime to be loaded first.
	SANITIZER=$(ldd "$INJECT" | awk '/libasan/ { print $3 }')
}

# scenario PYTHON NAME [NAME=VALUE...]
scenario() {
	rm -f gpu/*
	inject LD_PRELOAD="$SANITIZER" ASAN_OPTIONS=detect_leaks=0 "${@:3}" \
		"$1" "$ROOT/tests/standin/launcher.py" "$STANDIN" "$2"
}

# Each kernel's name is the stack that Python itself saw. Prints how many were recorded just so.
count_true_stacks() {
	dump
	perfpipe correlate -q dump.pp | perfpipe expand | awk -F'\t' '$1 == "sample" {
		depth = split($9, symbols, ";")
		split($15, details, ";")
		recorded = ""
		for (i = 1; i < depth; i++) {
			split(details[i], detail, ",")
			# Before 3.11 Python reports plain names, and ours come from the source.
			if (symbols[depth] !~ /(^|\|)[^@|]*\.[^@|]*@/)
				sub(/.*\./, "", symbols[i])
			if (detail[1] ~ /p/)
				recorded = recorded "|" symbols[i] "@" detail[6] ":" detail[7]
		}
		if (recorded == "|" symbols[depth])
			right++
		else
			print "recorded " recorded " for " symbols[depth] >"/dev/stderr"
	} END { print right + 0 }'
}

# The one stack's frames from launcher.py and the plugin.
own_frames() {
	counts | sed 's/;[^;]*_\[g\] 1$//' | tr ';' '\n' | sed -n 's/^launcher.py://p; /^in_small$/p' | xargs
}

check_python() {
	need "$1"
	scenario "$1" shapes
	same "$(count_true_stacks)" 907
	same "$(counts | total ';launcher.py:shapes;launcher.py:Model.__call__;')" 100
	scenario "$1" reused_code
	same "$(count_true_stacks)" 300
	scenario "$1" workers
	same "$(count_true_stacks)" 1501
	same "$(fields launch 3 4 | sort -u | wc -l)" 4

	scenario "$1" interleaved
	same "$(own_frames)" "<module> interleaved through_native in_small inner in_small launch"
	lacks "$(counts)" _PyEval_EvalFrameDefault
	contains "$(counts --interpreter-frames)" ";_PyEval_EvalFrameDefault"

	scenario "$1" while_gil_is_held
	contains "$(counts)" ";threading.py:Thread._bootstrap_inner;threading.py:Thread.run;"
	scenario "$1" switched_stack
	same "$(counts | total ';threading.py:Thread.run;.*in_coroutine;')" 1
	scenario "$1" deep
	contains "$(counts)" ";[truncated];launcher.py:recurse;launcher.py:recurse;"
	lacks "$(counts)" libc_start
	same "$(cat dump.err)" ""
}

@test "CPython 3.9" {
	check_python python3.9
}

@test "CPython 3.10" {
	check_python python3.10
}

@test "CPython 3.11" {
	check_python python3.11
}

@test "CPython 3.12" {
	check_python python3.12
}

@test "CPython 3.13" {
	check_python python3.13
}

@test "CPython 3.14" {
	check_python python3.14
}

@test "the system's Python" {
	check_python /usr/bin/python3
}

# As with threadpoolctl, whose callback waits for the GIL with that lock held.
@test "a launch with the GIL held does not wait for the dynamic loader's lock" {
	need python3.12
	cat >holder.py <<-'END'
		import ctypes, sys, threading
		driver = ctypes.PyDLL(f"{sys.argv[1]}/libcuda.so.1")
		launch = driver.standin_launch
		launch.argtypes = [ctypes.c_char_p, ctypes.c_uint64]
		is_locked, has_launched = threading.Event(), threading.Event()

		@ctypes.CFUNCTYPE(ctypes.c_int)
		def visit():
		    is_locked.set()
		    return has_launched.wait()

		driver.standin_init()
		threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=(visit, None)).start()
		is_locked.wait()
		launch(b"kernel", 10)
		has_launched.set()
		driver.standin_synchronize()
	END
	inject timeout 60 env LD_PRELOAD="$SANITIZER" ASAN_OPTIONS=detect_leaks=0 \
		python3.12 holder.py "$STANDIN"
	same "$(counts | total ';holder.py:<module>;')" 1
}

@test "an unknown Python falls back to native frames and says so" {
	inject LD_PRELOAD="$SANITIZER $STANDIN/future_python.so" "$STANDIN/launcher" two-callers
	same "$(counts | total ';main;two_callers;')" 200
	contains "$(perfpipe summary dump.pp)" "native frames only: Python 3.99.1 is not one of"
}

@test "the CUPTI in the Python environment is found before the program has loaded it" {
	need python3
	mkdir -p site-packages/nvidia/cu13/lib
	cp "$STANDIN/libcupti.so.13" site-packages/nvidia/cu13/lib
	cp "$STANDIN/plugin_large.so" site-packages
	scenario python3 interleaved PERFPIPE_LIBCUPTI= \
		LD_PRELOAD="$SANITIZER $PWD/site-packages/plugin_large.so"
	same "$(count_true_stacks)" 1
}

@test "--max-disk keeps every kernel and the GPU's share of busy time, and reports no loss" {
	need python3
	PERFPIPE_LIBCUPTI=$STANDIN/libcupti.so.13 perfpipe run --mode gpu --max-disk 100K -o out -- \
		env LD_PRELOAD="$SANITIZER" ASAN_OPTIONS=detect_leaks=0 python3 "$ROOT/tests/standin/launcher.py" "$STANDIN" steady >took 2>summary
	[[ -e out/totals.pp.zst && ! -e $(echo out/gpu/*-0.ppgpu) ]]
	same "$(perfpipe fold --count --event gpu out | total 'launcher.py:steady;')" 48000
	same "$(perfpipe fold --event gpu out | total)" 4800000000
	contains "$(<summary)" "Lost: nothing"
	took=$(<took)
	between "$(perfpipe fold --event gpu-idle out | total)" $((took - 4850000000)) $((took - 4800000000))
	idle=$(sed -n 's/^Bound by .*: the GPU was idle \([0-9]*\)%.*/\1/p' summary)
	between $((100 - idle)) $((480000000000 / took - 2)) $((480000000000 / took + 3))
}

@test "Proton shares our CUPTI even if it is imported after CUDA has started" {
	for python in /usr/bin/python3 python3.9 python3.14; do
		need "$python"
		scenario "$python" late_proton
		same "$(count_true_stacks)" 1
	done
}
