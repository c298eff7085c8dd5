#!/usr/bin/env bats
load helpers

setup() {
	common_setup
	CASES=$DATA/perf-script
}

# folds CASE [OPTION...]
folds() {
	perfpipe parse "$CASES/$1.txt" | perfpipe fold "${@:2}"
}

# samples 'EVENT(UNIT) WEIGHT STACK'...
samples() {
	printf '%s\n' "$@" | awk '{ print "sample | 1.0 | 7 | 8 | - | " $1 " | 1 | " $2 " | " $3 " | app" }' |
		stream
}

# label FLAGS SYMBOL [OPTION...]: of a frame in src/train.py, line 12.
label() {
	printf 'sample\t-\t-\t-\t-\te(count)\t1\t1\t%s\t-\t-\t-\t-\t-\t%s,,,,,src/train.py,12\n' "$2" "$1" |
		perfpipe fold "${@:3}" | sed 's/ 1$//'
}

@test "stacks are added up, and sorted by their bytes" {
	samples 'e(ns) 1 a;b' 'e(ns) 2 a.x' 'e(ns) 3 a' 'e(ns) 4 a;b' 'e(ns) 5 aa' 'e(ns) 6 a.x;c' >in.pp
	same "$(perfpipe fold in.pp)" "$(printf 'app;%s\n' 'a 3' 'a.x 2' 'a.x;c 6' 'a;b 5' 'aa 5')"
	same "$(perfpipe fold --count in.pp in.pp | total)" 12
}

@test "many stacks come out as sort and awk have them" {
	awk 'BEGIN { split("a a.b a: ab b", names); srand(1)
		for (i = 0; i < 5000; i++) {
			stack = "r"
			for (depth = rand() * 12; depth > 1; depth--) stack = stack ";" names[int(rand() ^ 3 * 5) + 1]
			print "sample\t-\t-\t-\t-\te(ns)\t1\t" i "\t" stack "\t-"
		} }' >in.pp
	same "$(perfpipe fold in.pp)" \
		"$(awk '{ sum[$9] += $8 } END { for (stack in sum) print stack, sum[stack] }' in.pp | sort)"
}

@test "tidying drops parameters and keeps what tells functions apart" {
	same "$(label '' 'ns::run(int, char) const')" ns::run
	same "$(label '' '(anonymous namespace)::warp(int)')" '(anonymous namespace)::warp'
	same "$(label '' 'std::function<void (int)>::operator()(int) const')" \
		'std::function<void (int)>::operator()'
	same "$(label '' 'Ref::operator<(Ref const&)')" 'Ref::operator<'
	same "$(label '' 'Ref::operator->()')" 'Ref::operator->'
	same "$(label '' 'run(int) const::{lambda(int)#1}::operator()(int)')" \
		'run::{lambda(int)#1}::operator()'
	same "$(label '' 'net/http.(*Client).Do')" 'net/http.(*Client).Do'
	same "$(label '' '<fn(u8) -> u64 as Crush>::crush')" '<fn(u8) -> u64 as Crush>::crush'
	same "$(label j 'Lorg/example/Ledger\x3b.<init>(Ljava/lang/String\x3b)V')" 'org/example/Ledger:.<init>'
	same "$(label j 'LazyCompile:*post /srv/a.js:1')" 'post /srv/a.js:1'
	same "$(label j 'outer->inner' --jit)" 'outer_[j];inner_[i]'
}

@test "by default no frame is lost" {
	local text
	for text in "$CASES"/*.txt; do
		perfpipe parse "$text" >in.pp
		same "$(perfpipe fold --count -e all in.pp | awk -F';' '{ n += NF * weight() }
			function weight(parts) { return parts[split($0, parts, " ")] } END { print n }')" \
			"$(sed -n 's/^stack //p' "${text%.txt}.expect" | tr ';' '\n' | wc -l)"
	done
}

@test "scripts' functions show their file, and GPU work its mark" {
	same "$(label p step)" train.py:step
	same "$(label p step --srcline)" train.py:step:12
	same "$(label p step --raw)" 'step (src/train.py:12)'
	same "$(label r burn --raw)" 'burn - src/train.py:12'
	same "$(label g 'gemm<4>(float*)')" 'gemm<4>_[g]'
	same "$(label g 'gemm<4>(float*)' --raw)" 'gemm<4>(float*)_[g]'
	same "$(label n 'forward (warm)')" 'forward (warm)'
}

@test "a name cannot break a line or steer a terminal" {
	same "$(label '' 'a\nb\x1b[2J')" 'a\x0ab\x1b[2J'
	same "$(label '' 'a\nb\x3bc' --raw)" 'a\x0ab:c'
}

@test "--pid, --tid, --kernel, --jit, --addrs and --srcline annotate" {
	samples 'e(ns) 1 f' >in.pp
	same "$(perfpipe fold --pid in.pp)" 'app-7;f 1'
	same "$(perfpipe fold --tid in.pp)" 'app-7/8;f 1'
	contains "$(folds comm-spaces --tid 2>&1)" 'Render_Main_Thr-?/4102;'
	contains "$(folds comm-spaces --pid 2>&1)" '-F +pid'
	contains "$(folds comm-spaces --kernel)" 'do_idle_[k];default_idle_[k] '
	contains "$(folds go-and-jvm-names --all)" 'java;call_stub_[j];'
	contains "$(folds dso-path-spaces)" ';[libglaze.so] '
	contains "$(folds dso-path-spaces --addrs)" ';[libglaze.so <5120>] '
	contains "$(folds srcline --srcline)" 'run_batch:kiln.c:14;grind:kiln.c:11 '
}

@test "inlined frames are shown, marked or left out" {
	contains "$(folds inlined-frames --mark-inline)" 'grind;mix_round_[i];mix_step_[i] '
	same "$(folds inlined-frames --no-inline)" \
		'kiln;_start;__libc_start_call_main;main;run_batch;grind 2000000'
}

@test "--inline finds the frames that perf did not print" {
	need_perf
	cp "$PROGRAMS/named" app
	perf_record -e cpu-clock:u -g -o perf.data ./app worker
	perfpipe parse --no-inline --data perf.data >in.pp
	between "$(perfpipe fold --inline in.pp | share ';spin;inlined_loop ')" 50 100
	between "$(perfpipe fold --inline --context in.pp | share ';inlined_loop:named.c:1[12] ')" 50 100
	cp "$PROGRAMS/split" app
	same "$(perfpipe fold --inline in.pp | total ';spin ')" "$(perfpipe fold in.pp | total ';spin ')"
}

@test "--skip-after makes a function the root" {
	samples 'e(ns) 1 main;run;step;run;leaf' 'e(ns) 2 main;other' 'e(ns) 4 main;go(int);leaf' >in.pp
	same "$(perfpipe fold --skip-after run --skip-after go in.pp)" \
		$'app;main;other 2\ngo;leaf 4\nrun;leaf 1'
}

@test "CPU time is folded, once, and the other events are named" {
	run -0 --separate-stderr folds multi-event
	same "$(total <<<"$output")" 250000
	contains "$stderr" 'left out page-faults/period=20/ (2 samples)'
	same "$(folds multi-event --compat 2>/dev/null | total)" 40
	run -0 --separate-stderr folds multi-event --quiet
	same "$stderr" ''
}

@test "CPU time and GPU time go together, and nothing else" {
	samples 'gpu(ns) 1 k' 'gpu-idle(ns) 2 f' 'energy(uJ) 4 f' 'cpu-clock(ns) 8 f' >in.pp
	same "$(perfpipe fold in.pp)" $'app;f 8\napp;k 1'
	samples 'cycles(count) 2 f' 'gpu(ns) 1 k' >in.pp
	same "$(perfpipe fold in.pp)" 'app;f 2'
}

@test "a clock with and without its period is one event only when counting" {
	samples 'cpu-clock(ns) 8 f' 'cpu-clock(count) 1 f' >in.pp
	same "$(perfpipe fold in.pp)" 'app;f 8'
	same "$(perfpipe fold --count in.pp)" 'app;f 2'
}

@test "--event takes a name with or without its modifiers, and may repeat" {
	same "$(folds multi-event --event task-clock | total)" 250000
	same "$(folds multi-event --event-filter=task-clock:u -e cpu-clock | total)" 1250000
	samples 'cycles:u(count) 1 f' 'cycles(count) 2 f' >in.pp
	same "$(perfpipe fold --event cycles in.pp)" 'app;f 2'
}

@test "different units are never added" {
	run -1 --separate-stderr folds multi-event --event all
	same "$output" ''
	contains "$stderr" 'units differ'
	same "$(folds multi-event --event all --count | total)" 4
}

@test "an empty result says why" {
	contains "$(folds crlf --event cycles 2>&1)" 'no event is named cycles; the input has cpu-clock'
	contains "$(stream </dev/null | perfpipe fold 2>&1)" 'no samples'
	contains "$(stream <<<'kernel | 1.0 | 2.0 | 7 | 1 | 0 | 0 | - | - | - | - | k' | perfpipe fold 2>&1)" \
		'perfpipe correlate'
}

@test "an earlier stage's loss is shown, and fails --strict" {
	perfpipe parse "$CASES/truncated-mid-frame.txt" >in.pp
	run -3 perfpipe fold --strict in.pp
	contains "$output" 'parse lost 1 sample'
}

@test "perf's text gets a message that names parse" {
	run -1 perfpipe fold "$CASES/crlf.txt"
	contains "$output" 'perfpipe parse'
}

@test "a full disk is a failure" {
	samples 'e(ns) 1 f' >in.pp
	run -1 bash -c 'perfpipe fold in.pp >/dev/full'
}

@test "--compat has the Perl script's quirks, but keeps anonymous namespaces" {
	same "$(folds cxx-templates --compat --count | cut -d';' -f4-)" \
		"$(printf '%s 1\n' '(anonymous namespace)::Shed::open;(anonymous namespace)::warp' 'loom::Pass<' \
			'loom::each;std::function<void ;std::_Function_handler<void ;main::{lambda')"
	run -0 --separate-stderr folds no-final-blank-line --compat
	same "$output" 'kiln;__libc_start_call_main;main;run_batch;grind 1000000'
	contains "$stderr" 'left out the last sample'
	same "$(folds srcline --compat --srcline | sed 's/.*main:libc-start.c:74;//')" \
		$'main:??:0;[libglaze.so.2]:libglaze.so.2;copy_page 1000000\nmain:kiln.c:16;run_batch:kiln.c:14;grind:kiln.c:11 1000000'
}

@test "stackcollapse-perf gives the Perl script's bytes for FlameGraph's own tests" {
	need_shared public/flamegraph
	local want option
	for want in "$SHARED"/public/flamegraph/*-collapsed-*.txt; do
		option=${want##*-}
		stackcollapse-perf "--${option%.txt}" "${want%-collapsed-*}.txt" 2>/dev/null | cmp - "$want"
	done
}

@test "stackcollapse-perf takes files, stdin and options in any order" {
	cp "$CASES/multi-event.txt" 'a b.txt'
	local want='kiln-?;__libc_start_call_main;main;run_batch;grind 250000'
	same "$(stackcollapse-perf 'a b.txt' --event-filter task-clock:u -pid)" "$want"
	same "$(stackcollapse-perf --pid -n 2 -q --event-filter=task-clock:u <'a b.txt')" "$want"
	run -1 stackcollapse-perf missing.txt
	run -2 stackcollapse-perf --no-such-option 'a b.txt'
	run -3 stackcollapse-perf --strict "$CASES/truncated-mid-frame.txt"
	contains "$(stackcollapse-perf --help)" --skip-after
}
