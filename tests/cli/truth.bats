#!/usr/bin/env bats
# Default recordings of programs that know their own time and callers, as root and as anyone.
# A static program is sampled by perf, and a dynamic one mostly from within.
# shellcheck disable=SC2016 # The commands' own shells expand these.
load recording
load ../truth/truth

MS=400

# prepare NAME...: builds them where an ordinary user can run them.
prepare() {
	[ "$(uname -m)" = x86_64 ] || skip "DWARF stacks are unwound on x86-64 only"
	truth_build "$@"
	chmod -R a+rX .
	as_ordinary_user
	# The sampler cannot be preloaded from a path with a space.
	HOME=$BATS_TEST_TMPDIR/home
	mv "$BATS_TEST_TMPDIR/home dir" "$HOME"
	mv "$HOME/perfpipe tree" "$HOME/tree"
	USERS=(env)
	[ "${AS_USER[0]}" = env ] || USERS+=("${AS_USER[*]}")
}

# record USER ARGUMENT...: into $OUT, with what the program says in ./truth.
record() {
	OUT=$HOME/out.$((++RECORDINGS))
	echo "recording: $*"
	# shellcheck disable=SC2086 # The user is a command with its arguments.
	$1 "$HOME/tree/bin/perfpipe" perfrec --strict --no-wait -o "$OUT" "${@:2}" | cat >>truth
}

# Reads $OUT into ./got and the four figures of truth_compare. $SIGMA is the standard error of a
# share of one half, in points, for as many independent samples of these weights.
compare() {
	perfpipe gather --strict "$OUT" >profile.pp
	perfpipe fold profile.pp >got
	read -r ERROR TRUNCATED UNSAMPLED TOTAL < <(truth_compare truth <got)
	SIGMA=$(awk -F'\t' '$1 == "sample" && $7 { sum += $8; squares += $8 * $8 / $7 }
		END { print sum ? 50 * sqrt(squares) / sum : 0 }' profile.pp)
	echo "error $ERROR, sigma $SIGMA, truncated $TRUNCATED, unsampled $UNSAMPLED, total $TOTAL"
	rm truth
}

calc() {
	awk "BEGIN { print $1 }"
}

# The programs do one thing after another, so their samples are evenly spread and err far less than
# independent ones. A true share of 1% is measured to within SIGMA / 5.
shares_are_true() {
	between "$ERROR" 0 "$(calc "1 + 1.5 * $SIGMA")"
	between "$TRUNCATED" 0 "$(calc "1 + 3 * $SIGMA / 5")"
	between "$TOTAL" 95 105
}

# is_true ARGUMENT...: as each user.
is_true() {
	local user
	for user in "${USERS[@]}"; do
		record "$user" "$@"
		compare
		shares_are_true
	done
}

@test "C: a frameless leaf and the C library keep their callers" {
	prepare c-O0 static
	is_true ./c-O0 library $MS
	is_true ./static shares $MS
	between "$(share '^static;_start;.*;main;first;spend_plainly;.*leaf' <got)" 65 73
}

@test "C: 200 frames, and a handler on an alternate stack, keep their roots" {
	prepare c
	# The first few milliseconds are perf's, before the sampler has started.
	is_true ./c deep $((3 * MS))
	is_true ./c altstack $((2 * MS))
}

@test "C++, behind env and make" {
	need c++ make
	prepare c++
	printf 'all:\n\t@./c++ %s\n' $((2 * MS)) >Makefile
	is_true env -u MAKEFLAGS -u MAKELEVEL make
}

@test "Rust, by perf alone and behind a script" {
	need rustc
	prepare rust
	printf '#!/bin/sh\n./rust "$1"\n' >launcher
	chmod a+rx launcher
	is_true --runtime none ./launcher $MS
}

@test "Go keeps both the callers of a leaf and those of the runtime's own work" {
	need go
	prepare go
	is_true ./go $MS
	is_true sh -c './go "$0"; :' $((2 * MS))
	between "$(share '^go;runtime.goexit[^;]*;.*runtime.systemstack' <got)" 1 30
}

@test "Python" {
	prepare python
	PATH=/usr/bin:$PATH is_true python3 truth.py $MS
}

@test "Node" {
	need node
	prepare node
	record env node truth.js $((2 * MS))
	compare
	between "$ERROR" 0 "$(calc "2 + 1.5 * $SIGMA")"
	between "$TOTAL" 95 105
}

@test "Java, whose callers run once and so are interpreted" {
	need java javac
	prepare java
	record env java Truth $((2 * MS))
	local spent
	spent=$(awk '$1 != "total" { ns += $2 } END { print ns }' truth)
	compare
	between "$(calc "$(total '^java;clone3?;.*;Truth.spend' <got) / $spent")" 0.9 1.05
	between "$ERROR" 0 "$(calc "2 + 1.5 * $SIGMA")"
}

@test "what perf cannot reach is under [truncated], at its true weight" {
	prepare static
	for kind in deep altstack; do
		record env ./static $kind $MS
		compare
		between "$TRUNCATED" 67 73
		between "$(share ';main;second;' <got)" 27 33
	done
}

@test "perf's limit of 127 frames is marked in a file and in text, but not by fold --compat" {
	prepare c-O0
	perf_record -e cpu-clock -F 999 -g -o deep.data ./c-O0 deep $MS
	between "$(perfpipe read deep.data | perfpipe fold | share '^c-O0;.truncated.;descend;')" 67 73
	perfpipe perf script -i deep.data | perfpipe parse >text.pp
	between "$(perfpipe fold text.pp | share '^c-O0;.truncated.;descend;')" 67 73
	same "$(perfpipe fold text.pp | total 'truncated.*;second;')" 0
	lacks "$(perfpipe fold --compat text.pp)" truncated
}

@test "the end of a stack dump is marked in text, with a header and without" {
	prepare c
	perf_record -e cpu-clock -F 999 --call-graph dwarf,4096 -o deep.data ./c deep $MS
	for header in "" --header; do
		perfpipe perf script --no-inline $header -i deep.data | perfpipe parse | perfpipe fold >got
		between "$(share '^c;.truncated.;descend;' <got)" 67 73
		between "$(share '^c;_start;.*;second;' <got)" 27 33
	done
}

@test "a walk by frame pointers that ends in a library is marked" {
	prepare c-O0
	record env --call-graph fp ./c-O0 library $MS
	compare
	same "$(grep -v ';main;' got | total '^c-O0;(compare|msort)')" 0
	between "$(share ';main;|;.truncated.;|;.unsampled' <got)" 98 100
}

@test "brief threads do not make the rest grow" {
	prepare c static
	is_true ./c threads $MS
	is_true -F 999 ./static threads $MS
	between "$(share '^static;.unsampled|;brief' <got)" 42 65
}

@test "brief processes have their time, each under its own pid" {
	prepare static
	is_true -F 999 ./static processes $MS
	# There are 445, and the kernel's last work on each is known only in sum.
	between "$(awk -F'\t' '$1 == "sample" && $3 != "-" && !seen[$3]++' profile.pp | wc -l)" 440 446
	between "$(share '^static;' <got)" 80 100
}

@test "time in the kernel is there, whoever records" {
	prepare c static
	is_true ./c kernel $MS
	is_true ./static kernel $MS
	between "$(share ';read_zeros|;.unsampled kernel time' <got)" 45 53
}

@test "a daemon is followed after the command has ended" {
	prepare c
	is_true ./c daemon $MS
	between "$UNSAMPLED" 0 3
}

@test "a loop with the sampler's period has its true shares" {
	prepare c static
	for arguments in "./static loop 1000 999" "-F 999 ./static loop 1000 999" \
		"-F 1000 ./static loop 1000 500" "./c loop 1000 999"; do
		# shellcheck disable=SC2086
		record env $arguments
		compare
		between "$ERROR" 0 "$(calc "3 * $SIGMA")"
	done
}

@test "-p as an ordinary user has the time in the kernel, and that of brief children" {
	prepare static
	for kind in kernel processes; do
		mkfifo -m 666 "$HOME/$kind"
		start "${AS_USER[@]}" sh -c 'read -r _ <"$0"; ./static "$1" "$2"; exec sleep 0.3' \
			"$HOME/$kind" $kind $MS >>truth
		eventually grep -qx sh "/proc/$PID/comm"
		record "${AS_USER[*]}" -p "$PID" --ready-file "$HOME/$kind"
		compare
		shares_are_true
	done
}

@test "a cgroup's total is the kernel's" {
	need_root
	prepare static
	make_cgroup "truth-$BASHPID"
	record env --cgroup "$CGROUP" -F 99 -- \
		sh -c 'echo $$ >"$0/cgroup.procs"; exec ./static processes "$1"' "$CGROUP" $MS
	between "$(label "$OUT" cpu-time | awk 'NR == 1 { ns = $1 * 1e9 } $1 == "total" { print 100 * ns / $2 }' - truth)" 95 105
	rm "$OUT"/perf*.data
	compare
	same "$UNSAMPLED" 100.00
	between "$TOTAL" 95 105
}
