#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016 # bats sets $stderr, and inner shells expand their own words.
load helpers

# record FILE [OPTION...]: 0.2 s of the 75/25 program.
record() {
	need_perf
	perf_record -e cpu-clock -F 2000 -o "$1" "${@:2}" -- "$PROGRAMS/split" 0.2
}

samples() {
	grep -c '^sample'
}

perfs_samples() {
	perfpipe perf script -i "$1" -F tid -G | wc -l
}

# is_true_profile < STREAM
is_true_profile() {
	between "$(perfpipe fold | share '^split;.*main;hot_three_quarters')" 65 85
}

# u64 FILE OFFSET
u64() {
	od -An -t u8 -j "$2" -N 8 "$1" | tr -d ' '
}

# overwrite FILE OFFSET < BYTES
overwrite() {
	dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "every public recording gives its known number of samples" {
	need_shared public/perf-data
	while read -r file count; do
		perfpipe read "$SHARED/public/perf-data/$file" >out.pp 2>log
		same "$file $(samples <out.pp)" "$file $count"
		lacks "$(<log)" damaged
		lacks "$(<log)" "cut short"
		same "$(gzip -1 <"$SHARED/public/perf-data/$file" | perfpipe read 2>log | samples)" "$count"
	done <"$SHARED/public/perf-data/samples.tsv"
}

@test "public recordings have the times, threads, events and weights that perf finds" {
	need_shared public/perf-data
	perfpipe perf --version || skip "there is no perf"
	fields() {
		perfpipe expand | awk -F'\t' '$1 == "sample" { print $2, $3, $4, $5, $6, $8 }' | sort
	}
	for file in "$SHARED"/public/perf-data/perf.data.{armv7-3.4,i686-3.4,callgraph-3.8,remmap-3.2}; do
		perfpipe parse --data "$file" 2>log | fields >expected
		[ -s expected ]
		perfpipe read "$file" 2>log | fields | diff expected -
	done
}

@test "lost and throttled samples are reported" {
	need_shared public/perf-data
	run -3 perfpipe read --strict "$SHARED/public/perf-data/perf.data.piped.lost_samples-4.4"
	contains "$output" "read: lost 2 samples"
	run -0 perfpipe read "$SHARED/public/perf-data/perf.data.piped.target.throttled-3.4"
	contains "$output" "the kernel throttled"
}

@test "a recording gives every sample on its stack, in time order, with no perf to run" {
	record perf.data -g -k monotonic
	PERFPIPE_PERF=/bin/false perfpipe read --strict perf.data >out.pp
	same "$(samples <out.pp)" "$(perfs_samples perf.data)"
	is_true_profile <out.pp
	awk -F'\t' '$1 == "sample" { print $2 }' out.pp | sort -c -n
	contains "$(sed -n 2p out.pp)" "host=$(uname -n)"$'\tclock=monotonic\trealtime_offset='
}

@test "DWARF stacks are unwound, compressed or not" {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 is unwound"
	for compress in '' -z; do
		record perf.data --call-graph dwarf $compress
		perfpipe read perf.data >out.pp
		same "$(samples <out.pp)" "$(perfs_samples perf.data)"
		is_true_profile <out.pp
	done
}

@test "a stack whose dump was too short to reach main is marked" {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 is unwound"
	record perf.data --call-graph dwarf,8
	contains "$(perfpipe read --strict perf.data | perfpipe fold)" "[truncated];hot_three_quarters"
	record perf.data --call-graph dwarf
	lacks "$(perfpipe read perf.data | perfpipe fold)" "[truncated];hot_three_quarters"
}

@test "inlined functions are frames, unless --no-inline" {
	contains "$(perfpipe read "$DATA/formats/pack-1.tar.gz" | perfpipe fold)" "grind;spin "
	contains "$(perfpipe read --no-inline "$DATA/formats/pack-1.tar.gz" | perfpipe fold)" "grind "
}

@test "the pipe format is read from a running perf" {
	record - -g | tee saved | perfpipe read >out.pp
	same "$(samples <out.pp)" "$(perfs_samples - <saved)"
	is_true_profile <out.pp
}

@test "the directory of perf record --threads is read in time order" {
	need_perf
	perf_record --threads -e cpu-clock -F 2000 -g -o threads.data -- \
		sh -c '"$0" 0.1 & "$0" 0.1; wait' "$PROGRAMS/split"
	perfpipe read --strict threads.data >out.pp
	same "$(samples <out.pp)" "$(perfs_samples threads.data)"
	awk -F'\t' '$1 == "sample" { print $2 }' out.pp | sort -c -n
	is_true_profile <out.pp
}

@test "several events with different layouts keep their own samples" {
	record perf.data -e page-faults/call-graph=no,period=1/ -g
	counts() {
		perfpipe expand | awk -F'\t' '$1 == "sample" { n[$6]++; w[$6] += $8 }
			END { for (event in n) print event, n[event], w[event] }' | sort
	}
	same "$(perfpipe read perf.data | counts)" "$(perfpipe parse --data perf.data | counts)"
	same "$(perfpipe read perf.data | counts | wc -l)" 2
}

@test "a file on stdin, compressed, or among others gives the same stacks" {
	record perf.data -g
	perfpipe read perf.data | perfpipe fold >expected
	gzip -k perf.data
	perfpipe read perf.data.gz | perfpipe fold | diff expected -
	cat <perf.data | perfpipe read | perfpipe fold | diff expected -
	same "$(gzip <perf.data | perfpipe read perf.data.gz - perf.data.gz | perfpipe fold | total)" \
		"$(($(total <expected) * 3))"
}

@test "a recording whose perf was killed gives its samples and says so" {
	need_perf
	for compress in '' -z; do
		rm -f perf.data
		run perf_record -e cpu-clock -F 4000 -g -m 4 $compress -o perf.data -- \
			sh -c '"$0" 0.3; kill -KILL $PPID' "$PROGRAMS/split"
		same "$(u64 perf.data 48)" 0
		run -3 --separate-stderr perfpipe read --strict perf.data
		contains "$stderr" "perf was killed"
		between "$(perfpipe fold --count --event cpu-clock <<<"$output" | total 'main;hot_')" 300 1300
	done
}

@test "a file cut in half gives the first of its samples, and counts the missing bytes" {
	# With a buffer for each CPU, the mappings could come after the samples, and be cut off.
	record perf.data -g --per-thread
	end=$(($(u64 perf.data 40) + $(u64 perf.data 48)))
	head -c $((end - 10000)) perf.data >cut.data
	run -0 --separate-stderr perfpipe read cut.data
	contains "$stderr" "lost 10000 bytes: cut.data is cut short"
	contains "$output" $'\tstatus=partial'
	between $(($(perfs_samples perf.data) - $(samples <<<"$output"))) 20 160
	same "$(comm -13 <(perfpipe read perf.data | perfpipe expand | grep ^sample | cut -f2,9 | sort) \
		<(perfpipe expand <<<"$output" | grep ^sample | cut -f2,9 | sort))" ""
}

@test "a damaged stretch costs only the samples in it" {
	record perf.data -g --per-thread
	cp perf.data damaged.data
	head -c 1000 /dev/zero | tr '\0' '\377' |
		overwrite damaged.data $(($(u64 perf.data 40) + $(u64 perf.data 48) - 10003))
	run -0 --separate-stderr perfpipe read damaged.data
	contains "$stderr" "damaged.data is damaged in 1 place"
	between $(($(perfs_samples perf.data) - $(samples <<<"$output"))) 1 17
	is_true_profile <<<"$output"
}

@test "a recording directory is read whole, with the host and rank that perfrec noted" {
	mkdir -p out/node-rank3
	record out/node-rank3/perf.data -g
	cp out/node-rank3/perf{,.000002}.data
	echo rubbish >out/node-rank3/perf.000001.data
	printf '\n#perfpipe 1\trank=3\nlabel\t-\tkernel\t%s\n#end\n' "$(uname -r)" >out/node-rank3/recording.pp
	for dir in out/node-rank3 out; do
		run -0 --separate-stderr perfpipe read $dir
		same "$(samples <<<"$output")" $((2 * $(perfs_samples out/node-rank3/perf.data)))
		contains "$output" $'\trank=3'
		contains "$stderr" "out/node-rank3/perf.000001.data is text"
		contains "$stderr" "lost samples: nothing could read perf.000001.data"
		lacks "$stderr" "#end"
	done
}

@test "a program that is replaced during the recording is pointed out" {
	need_perf
	cp "$PROGRAMS/split" app
	cp app next
	perf_record -e cpu-clock -o perf.data -- sh -c './app 0.02; mv next app; ./app 0.02'
	contains "$(perfpipe read perf.data 2>&1 >/dev/null)" "several files ran as $PWD/app"
}

@test "a place for symbols that does not exist is refused" {
	: >empty.data
	for option in --symfs --kallsyms --buildid-dir; do
		run -1 perfpipe read $option absent empty.data
		contains "$output" "absent: No such file"
	done
}

@test "an empty result says why" {
	: >empty.data
	run -3 perfpipe read --strict empty.data
	contains "$output" "empty.data is empty"
	need_perf
	perf_record -e cpu-clock -c 1000000000 -o none.data true
	run -0 perfpipe read --strict none.data
	contains "$output" "none.data has no samples"
}

@test "what is not a recording is refused, with the command that reads it" {
	printf '2ELIFREP\0\0\0\0\0\0\0\150' >big.data
	run -1 perfpipe read big.data
	contains "$output" "big-endian"
	run -1 perfpipe read <<<$'app 1 1.5: 1 cpu-clock:\n\t1234 main (/app)\n'
	contains "$output" "perfpipe parse"
	run -1 perfpipe read .
	contains "$output" "is not a recording"
	run -1 perfpipe read absent.data
	contains "$output" "No such file"
}

@test "long work shows its progress on a terminal, and only there" {
	need script
	record - -g >piped.data
	# Time passes in the pipe, and enough records follow it for the next look at the clock.
	slow='{ cat piped.data; for i in 1 2 3 4 5 6 7 8 9 10 11 12; do tail -c +17 piped.data; done; }'
	slow="{ $slow; sleep 0.7; $slow | tail -c +17; } | perfpipe read >out.pp"
	contains "$(TERM=xterm script -qec "$slow" /dev/null)" "MiB stdin"
	lacks "$(TERM=xterm bash -c "$slow" 2>&1)" MiB
}
