#!/usr/bin/env bats
load helpers

setup() {
	common_setup
	CASES=$DATA/perf-script
}

stacks() {
	perfpipe parse "$@" | perfpipe fold --raw --count --event all 2>/dev/null
}

expected_stacks() {
	sed -n 's/^stack //p' "$@" | sort | uniq -c | sed -E 's/^ *([0-9]+) (.*)/\2 \1/'
}

# sample COMM FRAME...: a sample as perf prints it, leaf first.
sample() {
	printf '%s  4102   333.745779:    1000000 cpu-clock: \n' "$1"
	printf '\t            11c4 %s+0x1b (/opt/kiln)\n' "${@:2}"
	echo
}

# fake_perf SCRIPT: runs it in perf's place.
fake_perf() {
	printf '#!/bin/sh\n%s\n' "$1" >perf
	chmod +x perf
	echo PERFILE2 >perf.data
	export PERFPIPE_PERF=$PWD/perf
}

@test "each hard case gives its stacks, and only a damaged one fails --strict" {
	local text want
	for text in "$CASES"/*.txt; do
		same "$(stacks "$text")" "$(expected_stacks "${text%.txt}.expect")"
		grep -q '^damaged [1-9]' "${text%.txt}.expect" && want=3 || want=0
		run "-$want" perfpipe parse --strict "$text"
	done
}

@test "runs with different columns can be joined" {
	local text files=()
	for text in "$CASES"/*.txt; do
		[[ $text == *truncated* ]] || files+=("${text%.txt}")
	done
	same "$(cat "${files[@]/%/.txt}" | stacks --strict)" "$(expected_stacks "${files[@]/%/.expect}")"
}

@test "CR LF, a byte-order mark, expanded tabs, gzip and zstd change nothing" {
	need gzip zstd
	local text=$CASES/srcline.txt want
	want=$(stacks "$text")
	same "$(sed 's/$/\r/' "$text" | stacks --strict)" "$want"
	same "$({ printf '\xef\xbb\xbf' && cat "$text"; } | stacks --strict)" "$want"
	same "$(expand "$text" | stacks --strict)" "$want"
	same "$(sed 's/ *$//' "$text" | stacks --strict)" "$want"
	same "$(gzip <"$text" | stacks --strict)" "$want"
	same "$(zstd <"$text" | stacks --strict)" "$want"
}

@test "every column reaches the stream" {
	printf '%s\n' 'pool 3    4100/4102    [007]   333.745779001:     250000 cpu-clock:u: ' \
		$'\tffffffff823e9b3e schedule+0x5c ([kernel.kallsyms])' \
		$'\t    7f48c91463b0 JS:*run a.js:1+0x58 (/tmp/perf-4100.map)' \
		$'\t            11d8 mix+0x2f' '  kiln.c:4 (inlined)' \
		$'\t            11d8 [unknown] (/opt/kiln+0x11d8)' '' >text
	same "$(perfpipe parse text | perfpipe expand | grep ^sample | tr '\t;' '\n')" \
		"$(printf '%s\n' sample 333.745779001 4100 4102 7 'cpu-clock:u(ns)' 1 250000 '[unknown]' mix \
			'JS:*run a.js:1' schedule 'pool 3' - - - - ,/opt/kiln,,11d8,,, i,,,11d8,2f,kiln.c,4 \
			j,/tmp/perf-4100.map,,7f48c91463b0,58,, 'k,[kernel.kallsyms],,ffffffff823e9b3e,5c,,')"
}

@test "--header gives the stream its host and clock" {
	{
		printf '# %s\n' ======== 'captured on    : Mon' 'hostname : node7' 'cmdline : sh -c one'
		echo 'and the second line of the script'
		printf '# %s\n' 'clockid: monotonic (1)' \
			'reference time: 2025-03-03 10:00:00.5 = 1000.500000 (TOD) = 300.25 (monotonic)' ========
		sample kiln grind
	} >text
	perfpipe parse --strict text | grep '^#perfpipe' | tr '\t' '\n' | grep -x clock=monotonic
	contains "$(perfpipe parse text)" host=node7
	contains "$(perfpipe parse text)" realtime_offset=700.250000000
}

@test "trailers that need special hardware are passed over" {
	local trailer
	for trailer in ' 0x4011c4/0x401209/P/-/-/0/COND/-  0x4011c4/0x401209/M/-/-/3/RET/- ' \
		'run+0x1b (/opt/kiln)/main+0x9 (/opt/kiln)/P/-/-/0 ' '       1f3a011c4' ' 4K N/A' $'\t IPC: 1.50 (30/20) ' \
		' =>     56024b8cf209 main+0x9 (/opt/kiln)' $'\t\tmovq %rax, %rbx'; do
		sample kiln grind main | sed '$d'
		echo "$trailer"
		echo "            kiln  4102   333.745779:    1000000 cycles:      56024b8cf1c4 grind+0x1b (/opt/kiln)$trailer"
	done >text
	same "$(stacks --strict text)" $'kiln;grind 7\nkiln;main;grind 7'
}

@test "a line that is not understood is reported by number, and costs no sample beside it" {
	{ echo oops && sample kiln grind && echo 'this is something else' && sample kiln sift; } >text
	run -3 --separate-stderr perfpipe parse --strict text
	contains "$stderr" 'lost 2 lines: text, line 1, line 5: not understood'
	same "$(stacks text)" $'kiln;grind 1\nkiln;sift 1'
}

@test "a warning that is not known is shown, and is no loss" {
	{
		echo '[ perf record: Woken up 1 times to write data ]'
		sample kiln grind
		printf '%s\n' Warning: '7 events of a new kind were seen,' 'and they were passed over.' ''
		sample kiln sift main | sed "2a unwind: can't read reg 7"
	} >text
	run -0 --separate-stderr stacks --strict text
	same "$output" $'kiln;grind 1\nkiln;main;sift 1'
	contains "$stderr" 'text, line 6: perf said: Warning: 7 events of a new kind'
	contains "$stderr" "text, line 11: perf said: unwind: can't read reg 7"
}

@test "a tab may follow the thread's name, as simpleperf has it" {
	printf '%s\n' $'Render 2\t4100/4102 [001] 85.907757: 500 cpu-cycles:' $'\t    11c4 draw (/o)' '' >text
	same "$(perfpipe parse --strict text | perfpipe fold --tid)" 'Render_2-4100/4102;draw 500'
}

@test "a tab may stand before a frame's binary" {
	printf '%s\n' 'kiln 41 85.907757: 500 cpu-cycles:' $'\t11c4\tdraw+0x4\t(/o)' $'\t1200\tmain\t(/o)' '' >text
	same "$(perfpipe parse --strict text | perfpipe fold)" 'kiln;main;draw 500'
}

@test "a tab may follow each address, as older simpleperfs have it" {
	{
		printf 'kiln\t41 [002] 10.100000:\t\t1000 task-clock:u:\n'
		printf '%16s\t%s\n' ffffffc00008a136 'schedule ([kernel.kallsyms])' \
			a1001300 'add (/system/lib/libkiln.so)' 8a001136 'unknown[+8a001136] (unknown)'
		printf '\ttracing data:\n\t\tprev_pid : 41\n\n'
	} >one
	cat one one >text
	same "$(perfpipe parse --strict text | perfpipe fold --tid --kernel)" \
		'kiln-?/41;unknown[+8a001136];add;schedule_[k] 2000'
	same "$(sed 's/^ *//' text | stacks --strict)" 'kiln;unknown[+8a001136];add;schedule 2'
}

@test "pasted text gives the same stacks without its indents, or with others" {
	local name edit
	for name in comm-spaces cxx-{templates,operators} dso-{deleted,path-spaces} fields-minimal \
		go-and-jvm-names inlined-frames no-callchain rust-symbols tracepoint-callchain; do
		for edit in 's/^\s*//' 's/^\t//' 's/^\t */  /' 's/^\t/    /' 's/^\s*//; s/\s*$//'; do
			echo "$name: $edit"
			same "$(sed "$edit" "$CASES/$name.txt" | stacks --strict)" "$(expected_stacks "$CASES/$name.expect")"
		done
	done
	same "$(sample kiln add face main | sed -E 's/^\s*//; s/ +/ /g' | stacks --strict)" 'kiln;main;face;add 1'
}

@test "a last line that is plainly whole needs no newline" {
	local name
	for name in comm-spaces dso-deleted inlined-frames no-callchain tracepoint-one-line; do
		same "$(printf %s "$(<"$CASES/$name.txt")" | stacks --strict)" "$(expected_stacks "$CASES/$name.expect")"
	done
	same "$(printf 'kiln  4102 \n\t11c4 grind+0x4\n\t11d8 main+0x9' | stacks --strict)" 'kiln;main;grind 1'
	run -3 perfpipe parse --strict < <(sample kiln grind | head -c -3 && printf ' (old)')
	contains "$output" 'cut in the middle of a sample'
}

@test "a frame with no name is its binary's, and with --compat what the Perl script makes of it" {
	sample kiln leaf '' main | sed '2a\\t    7f1e2215d058  (/lib/libc.so.6)' >text
	same "$(perfpipe parse --strict text | perfpipe fold)" 'kiln;main;[kiln];[libc.so.6];leaf 1000000'
	same "$(perfpipe parse text | perfpipe fold --compat)" 'kiln;main; ;leaf 1000000'
}

@test "Rust names that perf demangled only as C++ are finished" {
	# shellcheck disable=SC2016 # The dollars are rustc's.
	sample kiln 'kiln::Oven$LT$T$GT$::heat::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef' \
		'_$LT$$RF$kiln..Tray$u20$as$u20$core..ops..Fn$LT$$LP$A$C$B$RP$$GT$$GT$::call::hfedcba9876543210.llvm.71' \
		kiln::main::h00000000000000aa 'Kiln$C$Inner$$Lambda$7.run' >text
	# shellcheck disable=SC2016
	same "$(perfpipe parse text | perfpipe fold | tr ';' '\n')" 'kiln
Kiln$C$Inner$$Lambda$7.run
kiln::main
<&kiln::Tray as core::ops::Fn<(A,B)>>::call
kiln::Oven<T>::heat::_{{closure}} 1000000'
	contains "$(perfpipe parse text | perfpipe fold --compat)" '::h0123456789abcdef'
}

@test "the samples of perf record --off-cpu are waiting time, and its totals have no time" {
	local waited='s/   333.745779:    1000000 cpu-clock/ %s: %10s offcpu-time/'
	{
		sample kiln grind main
		# shellcheck disable=SC2059
		sample kiln poll main | sed "$(printf "$waited" '  334.000000' 700000000)"
		# shellcheck disable=SC2059
		sample kiln read main | sed "$(printf "$waited" 18446744069.414584 3000000000)"
		echo
		# shellcheck disable=SC2059
		sample kiln lock main | sed "$(printf "$waited" 18446744069.414584321 12000)"
	} | perfpipe parse --strict >got.pp
	same "$(perfpipe fold got.pp 2>/dev/null)" 'kiln;main;grind 1000000'
	same "$(perfpipe fold --event wait got.pp)" \
		$'kiln;main;lock 12000\nkiln;main;poll 700000000\nkiln;main;read 3000000000'
	same "$(grep ^sample got.pp | cut -f 2 | paste -s)" $'333.745779000\t334.000000000\t-\t-'
}

@test "a symbol may end like a shell's message" {
	printf '%s\n' 'kiln  4102 ' $'\t    11c4 isTerminated' $'\t    11d8 onKilled' '' >text
	same "$(stacks --strict text)" 'kiln;onKilled;isTerminated 1'
}

@test "when perf dies before its first sample, the signal is named whatever it printed" {
	fake_perf 'echo nothing like a sample; kill -SEGV $$'
	run -3 --separate-stderr perfpipe parse --strict --data perf.data
	contains "$stderr" SIGSEGV
}

@test "a perf that hangs does not outlive parse" {
	local parse
	mkfifo started alive
	fake_perf 'exec 7>alive; echo >started; exec sleep 600'
	perfpipe parse --data perf.data >/dev/null 3>&- &
	parse=$!
	exec 7<alive
	read -r <started
	kill $parse
	run -0 timeout 20 cat <&7
}

@test "--data leaves it to perf to judge the file" {
	sample kiln grind >text
	fake_perf 'cat text; kill -BUS $$'
	: >perf.data
	run -0 --separate-stderr stacks --data perf.data
	same "$output" 'kiln;grind 1'
	contains "$stderr" SIGBUS
}

@test "a thread may be named like something else that perf prints" {
	local name
	for name in PERF_RECORD_X '# x' 'Warning:' 'BFD: x' $'\tbeef' '{"a":1}' '|4' 12345; do
		same "$(sample "$name" grind | stacks --strict)" "$name;grind 1"
	done
}

@test "a long text comes out the same from a file and from a pipe" {
	TEXT=$(sample kiln leaf%d run main) \
		awk 'BEGIN { for (i = 0; i < 60000; i++) printf ENVIRON["TEXT"] "\n\n", i % 20000 }' >text
	echo 'and a last stray line' >>text
	run -0 --separate-stderr stacks text
	contains "$stderr" 'line 300001:'
	same "$(grep -c '^kiln;main;run;leaf[0-9]* 3$' <<<"$output")" 20000
	same "$(dd if=text bs=999 status=none | stacks | cksum)" "$(cksum <<<"$output")"
}

@test "a sample with a broken frame is counted, and makes no stack" {
	{ sample kiln grind main && sample kiln sift run main | sed 's/.*run.*/\t@@@/'; } >text
	run -0 --separate-stderr stacks text
	same "$output" 'kiln;main;grind 1'
	contains "$stderr" 'lost 1 sample: text, line 7:'
}

@test "text that starts in the middle of a sample loses only that one" {
	{ sample kiln grind main && sample kiln sift; } | tail -n +3 >text
	run -0 --separate-stderr stacks text
	same "$output" 'kiln;sift 1'
	contains "$stderr" 'lost 1 sample: text, line 1: frames without a header'
}

@test "frames that a message and blank lines part from their header make no stack" {
	sample kiln grind run main | sed '2s/$/a later perf has more to say\n\n/' >text
	run -0 --separate-stderr stacks text
	same "$output" ''
	contains "$stderr" 'frames without a header'
}

@test "cut compressed text keeps only whole samples" {
	need gzip
	TEXT=$(sample kiln leaf%d run main) \
		awk 'BEGIN { for (i = 0; i < 3000; i++) printf ENVIRON["TEXT"] "\n\n", i * 7919 }' >text
	gzip <text | head -c 9000 >cut.gz || true
	run -3 perfpipe parse --strict cut.gz
	same "$(stacks cut.gz | share '^kiln;main;run;leaf')" 100.00
}

@test "a stack or a line over the limit is refused, and the rest is kept" {
	{
		sample kiln grind | sed '$d'
		awk 'BEGIN { for (i = 0; i < 65536; i++) print "\t 11c4 again+0x1 (/opt/kiln)" }'
		echo
		sample kiln grind | sed '$d'
		head -c 17000000 /dev/zero
		printf '\n\n'
		sample kiln sift
	} >text
	run -0 --separate-stderr stacks text
	same "$output" 'kiln;sift 1'
	contains "$stderr" 'over the limit of 65536 frames'
	contains "$stderr" 'over the limit of 16 MiB'
}

@test "perf's lost records become one loss" {
	printf 'kiln  4102   333.745779: PERF_RECORD_LOST lost %s\n' 40 2 >text
	run -3 perfpipe parse --strict text
	contains "$output" 'lost 42 samples'
}

@test "a launch probe's event becomes a launch record" {
	sample kiln mark main | sed '1s/ *1000000 cpu-clock: / perfpipe_12:launch: (7f00) id=4294967295/' >text
	same "$(perfpipe parse text | perfpipe expand | grep -E '^(launch|sample)' | cut -f 1-8)" \
		$'launch\t333.745779000\t-\t4102\t4294967295\t-\tmain;mark\tkiln'
}

@test "the wrong kind of input names the right command" {
	printf 'PERFILE2\0\0\0\0' >perf.data
	run -1 perfpipe parse perf.data
	contains "$output" 'perfpipe read'
	echo 'main;grind 3' >folded
	run -1 perfpipe parse folded
	contains "$output" 'perfpipe unfold'
	perfpipe parse "$CASES/crlf.txt" >stream.pp
	run -1 perfpipe parse stream.pp
	contains "$output" 'perfpipe fold'
	run -1 perfpipe parse --data "$CASES/crlf.txt"
	contains "$output" 'without --data'
}

@test "endless text of another kind is refused" {
	run -1 bash -c 'yes | perfpipe parse'
	run -1 perfpipe parse /dev/zero
}

@test "an empty input says so" {
	run -0 --separate-stderr perfpipe parse --strict /dev/null
	contains "$stderr" 'has no samples'
}

@test "--data gives pids, nanoseconds and the clock" {
	need_perf
	perf_record -e cpu-clock -k monotonic -g -o 'a b.data' "$PROGRAMS/named" worker
	perfpipe parse --strict --no-inline --data 'a b.data' >got.pp
	grep -q '^#perfpipe.*clock=monotonic' got.pp
	between "$(perfpipe fold --pid got.pp | share '^worker-[0-9]+;.*spin')" 50 100
	grep -Eq $'^sample\t[0-9]+\\.[0-9]{6}[1-9]' got.pp
}

@test "--data does without addr2line" {
	need_perf
	perf_record -e cpu-clock -F 500 --call-graph dwarf,1024 -o perf.data \
		"$PROGRAMS/named" worker
	[ -x "$BUILD/libexec/perfpipe/perf-pinned" ] || skip "the pinned perf is not built"
	PATH=$BUILD/bin perfpipe parse --strict --data perf.data >got.pp 2>err
	grep -q addr2line err
	between "$(perfpipe fold got.pp | share 'spin')" 50 100
}

@test "when perf dies the whole samples are kept, and the cut one is counted" {
	fake_perf "cat '$CASES/truncated-mid-frame.txt'; kill -SEGV \$\$"
	run -0 --separate-stderr stacks --data perf.data
	same "$output" "$(expected_stacks "$CASES/truncated-mid-frame.expect")"
	contains "$stderr" SIGSEGV
	contains "$stderr" 'lost 1 sample'
	run -3 --separate-stderr perfpipe parse --strict --data perf.data
	contains "$output" $'lost\t-\t-\tperf\t'
}

@test "when perf dies between two frames, that stack is not taken for whole" {
	fake_perf "cat '$CASES/no-final-blank-line.txt'; exit 135"
	run -0 --separate-stderr stacks --data perf.data
	same "$output" 'kiln;__libc_start_call_main;main;run_batch;grind 1'
	contains "$stderr" SIGBUS
}

@test "a perf that refuses the file is a failure, with its words" {
	fake_perf 'echo "incompatible file format" >&2; exit 255'
	run -1 perfpipe parse --data perf.data
	contains "$output" 'incompatible file format'
	contains "$output" 'perfpipe read'
}

@test "--data asks for less if the recording has no pids" {
	fake_perf "case \$* in *+pid*) echo \"Cannot print 'tid' field.\" >&2; exit 255; esac
		cat '$CASES/crlf.txt'"
	same "$(stacks --strict --data perf.data | total)" 2
}

@test "--data takes perf's warning of lost samples for a loss" {
	fake_perf "cat '$CASES/crlf.txt'; printf 'Warning:\nProcessed 9 samples and lost 71.84%%!\n' >&2"
	run -3 --separate-stderr perfpipe parse --strict --data perf.data
	contains "$stderr" 'lost 71.84%'
}

@test "--data reports throttling, which perf script does not print" {
	fake_perf "[ \$1 = script ] && exec cat '$CASES/crlf.txt'
		printf '  %s events:          %s  ( 0.1%%)\n' UNTHROTTLE 2 THROTTLE 3"
	run -3 --separate-stderr perfpipe parse --strict --data perf.data
	contains "$stderr" 'throttled the sampling of perf.data 3 times'
}

@test "--data keeps every sample of other machines' recordings" {
	need_shared public/perf-data
	need_perf
	local name file
	for name in armv7-3.4 i686-3.4 hybrid_topology callgraph-3.8 piped.target.throttled-3.4; do
		file=$SHARED/public/perf-data/perf.data.$name
		same "$(stacks --no-inline --data "$file" 2>err | total)" \
			"$(grep -F "perf.data.$name"$'\t' "${file%/*}/samples.tsv" | cut -f 2)"
	done
	grep -q throttled err
}

@test "an empty recording is a loss, and a missing one a failure" {
	: >perf.data
	run -3 perfpipe parse --strict --data perf.data
	contains "$output" 'is empty'
	run -1 perfpipe parse --data missing.data
}
