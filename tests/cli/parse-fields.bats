#!/usr/bin/env bats
# Real recordings, printed with many of perf script's options by each perf that there is.
# shellcheck disable=SC2054 # The commas are perf's.
load helpers

PLAIN_NAMES=(worker 'pool 3' 'io 12 34' '[net io]' 'a: b' 'x 1 2.5: 3 ev:' '#hash' 'cc' '7/8 [001]'
	$'caf\xe9' $'tab\there')

setup() {
	common_setup
	need_perf
}

use_system_perf() {
	need perf
	PERFPIPE_PERF=$(command -v perf)
	export PERFPIPE_PERF
}

# record PERF-OPTION... -- NAME...
record() {
	local options=()
	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	perf_record -B -o perf.data "${options[@]}" -- "$PROGRAMS/named" "${@:2}"
}

folded() {
	perfpipe perf script -i perf.data "$@" 2>perf.err | perfpipe parse --strict |
		perfpipe fold --raw --count --event all
}

# each_gives FILE 'OPTIONS'...
each_gives() {
	local options
	for options in "${@:2}"; do
		# shellcheck disable=SC2086 # Each is several words.
		folded $options | diff -u "$1" - || {
			echo "with $options: $(cat perf.err)"
			return 1
		}
	done
}

check_columns_and_trailers() {
	record -e cpu-clock:u -c 2000000 -g -d -W -k monotonic --sample-cpu --user-regs=ax,bx \
		--switch-events -- "${PLAIN_NAMES[@]}" || skip "perf cannot record these here"
	local graph name
	for graph in --no-inline '--no-inline -G'; do
		# shellcheck disable=SC2086
		folded $graph >expected
		same "$(total <expected)" "$(perfpipe perf script -i perf.data -F tid | wc -l)"
		for name in "${PLAIN_NAMES[@]}"; do
			contains "$(sed 's/;.*;/;/' expected)" "$name;spin "
		done
		each_gives expected "$graph "{'-F +pid,+misc,+tod --ns','-F +addr,+data_src,+weight'} \
			"$graph "{'-F +uregs,+insn,+insnlen','-F +flags,+srccode,-dso --reltime'} \
			"$graph "{'-F comm,tid,ip,sym','-F comm,pid,tid,period,event,ip,sym,dso'} \
			"$graph "{'-F comm,cpu,time,ip,sym,symoff','-F comm,pid,event,ip,sym'} \
			"$graph --header -I $(echo --show-{task,mmap,switch,lost,namespace}-events)"
		# To show rounds perf stops sorting by time, so a sample may come before its names.
		# shellcheck disable=SC2086
		same "$(folded $graph --show-round-events | total)" "$(total <expected)"
	done
}

check_no_columns() {
	record -e cpu-clock:u -c 2000000 -g -- worker
	folded --no-inline | sed 's/^[^;]*;//' | perfpipe unfold | perfpipe fold --raw --count >expected
	each_gives expected '--no-inline -F '{ip,tid,time,event,period}',ip,sym' '--no-inline -F ip,sym,dso'
	for fields in ip,sym ip,sym,dso event,ip,sym tid,period,ip,sym; do
		between "$(folded --no-inline -G -F $fields | share '^spin ')" 50 100
	done
	same "$(perfpipe perf script -i perf.data -F comm,period,event,ip,sym | perfpipe parse |
		perfpipe fold | total)" "$((2000000 * $(total <expected)))"
	same "$(folded -F comm,tid | total ^worker)" "$(folded -F comm,ip | total '^worker;')"
}

check_inlined_frames_and_source_lines() {
	need addr2line
	record -e cpu-clock:u -c 4000000 --call-graph dwarf,1024 -- worker
	folded >expected
	between "$(share 'main;spin;inlined_loop ' <expected)" 50 100
	each_gives expected '-F +srcline' '-F comm,tid,ip,sym'
	perfpipe perf script -i perf.data -F +srcline | perfpipe parse | perfpipe fold --srcline >got
	grep -Eq ';spin:named.c:[0-9]+;inlined_loop:named.c:1[12] ' got
}

check_newlines_in_names() {
	local graph
	record -e cpu-clock:u -c 2000000 -g -- $'two\nlines' $'ends\n' $'a\n\nb'
	for graph in --no-inline -G; do
		folded $graph | sed 's/;.*;/;/' >got
		grep -q '^two\\x0alines;spin ' got
		grep -q '^ends\\x0a;spin ' got
		grep -q '^a\\x0a\\x0ab;spin ' got
	done
}

@test "the pinned perf: columns, trailers and side-band records change no stack" {
	check_columns_and_trailers
}

@test "the system's perf: columns, trailers and side-band records change no stack" {
	use_system_perf
	check_columns_and_trailers
}

@test "the pinned perf: samples need no columns" {
	check_no_columns
}

@test "the system's perf: samples need no columns" {
	use_system_perf
	check_no_columns
}

@test "the pinned perf: inlined frames and source lines" {
	check_inlined_frames_and_source_lines
}

@test "the system's perf: inlined frames and source lines" {
	use_system_perf
	check_inlined_frames_and_source_lines
}

@test "a thread's name may hold newlines" {
	check_newlines_in_names
}

@test "a binary's path may hold spaces, parentheses and a newline" {
	local dir=$'my (old) tools :) v\n2'
	mkdir "$dir"
	cp "$PROGRAMS/named" "$dir"
	PROGRAMS=$dir record -e cpu-clock:u -c 2000000 -g -- worker
	between "$(folded --no-inline | share '^worker;.*spin ')" 50 100
}

@test "events with and without call chains mix in one file" {
	record -e cpu-clock/period=2000000,call-graph=fp/u -e page-faults/period=1/u -d -- worker
	perfpipe perf script -i perf.data --no-inline -F +addr | perfpipe parse --strict >mixed.pp
	between "$(perfpipe fold -e cpu-clock mixed.pp | share '^worker;.*;spin ')" 50 100
	same "$(perfpipe fold -e page-faults mixed.pp | total '^[^;]*;[^;]*$')" \
		"$(perfpipe perf script -i perf.data -F event | grep -c page-faults)"
}

@test "branch stacks are no frames" {
	need_shared public/perf-data
	cp "$SHARED/public/perf-data/perf.data.branch-4.14" perf.data
	folded >expected
	same "$(total <expected)" 13
	each_gives expected '-F +'{brstack,brstacksym,brstackoff} '-F +brstacksym,-dso'
}

@test "a tracepoint's text is no frame" {
	record -e raw_syscalls:sys_enter -g -- 'pool 3' 2>/dev/null || skip "tracepoints are not permitted"
	local count
	count=$(perfpipe perf script -i perf.data -F tid | wc -l)
	same "$(folded -G -F comm,tid,cpu,time,event,trace | total '^[^;]*$')" "$count"
	same "$(folded -G -F comm,tid,time,trace,ip,sym | total '^[^;]*;[^;]*$')" "$count"
	same "$(folded --no-inline | total ';.*;')" "$count"
	same "$(perfpipe parse --no-inline --data perf.data | perfpipe fold | total ';.*;')" "$count"
}
