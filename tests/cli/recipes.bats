#!/usr/bin/env bats
# perfpipe.mk and reprocess.
load helpers

setup_file() {
	file_can_run need_perf || return 0
	export SAMPLE=$BATS_FILE_TMPDIR/sample.data
	perf_record -e cpu-clock -F 2000 -g -o "$SAMPLE" -- "$PROGRAMS/split" 0.2
	SAMPLES=$(perfpipe read "$SAMPLE" | perfpipe fold --count | total)
	export SAMPLES
}

setup() {
	common_setup
	unset MAKEFLAGS MAKELEVEL
	export GATE_RUNS=2
	printf 'include %s\nall: ; @echo all\n' "$ROOT/pipelines/perfpipe.mk" >Makefile
}

@test "perfpipe.mk makes every format under -j, and only what changed" {
	cp "$SAMPLE" a.data && cp "$SAMPLE" b.data
	targets=({a,b}.{folded,html,pb.gz})
	run -0 make -j8 "${targets[@]}"
	same "$(grep -c 'perfpipe gather' <<<"$output")" 2
	grep -q hot_quarter a.folded b.html
	gzip -t a.pb.gz
	make -q "${targets[@]}"
	touch -d '1 minute' b.data
	run -0 make "${targets[@]}"
	lacks "$output" '"a.'
	contains "$output" '"b.data"'
}

@test "perfpipe.mk leaves no half-written file" {
	cp "$SAMPLE" a.data
	copy_tree
	break_stage fold
	run -2 make a.folded PERFPIPE="$TREE/bin/perfpipe"
	same "$(echo a.*)" "a.data a.pp"
}

@test "perfpipe.mk profiles a target and gates a regression" {
	cat >>Makefile <<-END
		app: app.c ; \$(CC) -D_GNU_SOURCE -O1 -fno-omit-frame-pointer \$< -o \$@
	END
	cp "$ROOT/tests/programs/split.c" app.c
	run -2 make gate-app
	contains "$output" "make baseline-app"
	grep -q hot_quarter profiles/app/profile.folded
	run -0 make profile-app baseline-app gate-app
	lacks "$output" "perfpipe run"

	sed -i 's/i + 0.75/i + 0.25/' app.c
	touch -d '1 minute' app.c
	run -2 make gate-app
	contains "$output" hot_quarter
}

@test "the gate fails a program that became slower throughout, or that sleeps, and names the function" {
	cat >>Makefile <<-END
		app: app.c ; \$(CC) -D_GNU_SOURCE -O1 -g \$< -o \$@
	END
	cp "$ROOT/tests/programs/split.c" app.c
	make baseline-app PROFILE_ARGS=0.15
	run -2 make gate-app PROFILE_ARGS=0.3
	contains "$(grep 'regression: CPU' <<<"$output")" hot_three_quarters

	sed -i 's/^int main/#include <unistd.h>\n__attribute__((noinline)) void fetch(void) { usleep(500000); sink = 0; }\n&/
		s/^\treturn 0;/fetch();&/' app.c
	run -2 make gate-app PROFILE_ARGS=0.15
	contains "$(grep 'regression: Waiting' <<<"$output")" ": fetch"
	lacks "$output" "regression: CPU"
}

@test "perfpipe.mk runs a program again when its arguments change, and is no default goal" {
	mkdir bin && cp "$PROGRAMS/split" bin/app
	run -0 make profile-app PROGRAM_DIR=bin PROFILE_ARGS=0.01
	run -0 make profile-app PROGRAM_DIR=bin PROFILE_ARGS="'0.02'"
	grep -q 'bin/app 0.02' profiles/app/recording.pp
	run -0 make profile-app PROGRAM_DIR=bin PROFILE_ARGS="'0.02'"
	lacks "$output" "perfpipe run"
	same "$(make)" all
}

make_archive() {
	mkdir -p 'archive/host a' archive/b
	cp "$SAMPLE" 'archive/host a/perf.data'
	gzip <"$SAMPLE" >archive/b/perf.data.gz
	head -c $(($(stat -c %s "$SAMPLE") / 2)) "$SAMPLE" >archive/b/cut.data
	echo junk >archive/b/bad.data
	echo notes >archive/README
}

@test "reprocess sorts files into whole, salvaged and failed, and merges them" {
	make_archive
	run -0 perfpipe reprocess -o out archive
	contains "$output" "2 whole, 1 salvaged, 1 failed"
	same "$(cut -f 1,3 out/files.tsv | tr '\t\n' ':,')" \
		"failed:b/bad.data,salvaged:b/cut.data,whole:b/perf.data.gz,whole:host a/perf.data,"
	merged=$(perfpipe fold --count out/profile.pp | total)
	same "$merged" "$(cut -f 2 out/files.tsv | total)"
	between "$merged" $((2 * SAMPLES + 1)) $((3 * SAMPLES - 1))
	grep -q 'bad.data could not be read' out/flame.html
	run -3 perfpipe reprocess --strict -o out archive
}

@test "reprocess goes on where it stopped, and redoes what changed" {
	make_archive
	perfpipe reprocess --shard 1/2 -o out archive
	same "$(find out -name '*.status' | wc -l)" 2
	before=$(stat -c %i 'out/streams/host a/perf.data.pp')
	cp -p "$SAMPLE" archive/b/cut.data
	run -0 perfpipe reprocess -o out archive
	contains "$output" "3 whole, 0 salvaged, 1 failed"
	same "$(stat -c %i 'out/streams/host a/perf.data.pp')" "$before"
}

@test "reprocess takes recording directories and packs" {
	mkdir archive
	perfpipe perfrec -o archive/run1 -- "$PROGRAMS/split" 0.05
	perfpipe pack archive/run1 -o archive/run1.pack
	perfpipe reprocess -o archive/out archive
	perfpipe reprocess -o archive/out archive
	same "$(cut -f 1,3 archive/out/files.tsv | tr '\t\n' ':,')" "whole:run1,whole:run1.pack,"
}

@test "reprocess gives up on a recording that hangs" {
	make_archive
	copy_tree
	rm "$TREE/libexec/perfpipe/read"
	cat >"$TREE/libexec/perfpipe/read" <<-END
		#!/bin/bash
		[[ \$* != *bad.data ]] || exec sleep 600
		exec "$BUILD/libexec/perfpipe/read" "\$@"
	END
	chmod +x "$TREE/libexec/perfpipe/read"
	run -0 "$TREE/bin/perfpipe" reprocess --timeout 4 -o out archive
	contains "$output" "2 whole, 1 salvaged, 1 failed"
	grep -q 'bad.data.*timeout' out/files.tsv
}

@test "Ctrl-C ends reprocess and all that it started" {
	mkdir archive && cp "$SAMPLE" archive/
	copy_tree
	stall_stage read
	setsid env --default-signal=INT "$TREE/bin/perfpipe" reprocess -o out archive &
	read -r stage <started
	kill -INT -- -$!
	wait $! || true
	same "$(ls -A out)" streams
	timeout 20 tail --pid "$stage" -s 0.1 -f /dev/null
}

@test "reprocess does not take its own results for recordings" {
	make_archive
	perfpipe reprocess -o archive archive
	run -0 perfpipe reprocess -o archive archive
	contains "$output" "2 whole, 1 salvaged, 1 failed"
}

@test "a directory that reprocess may not enter counts as failed" {
	as_ordinary_user
	cd "$HOME"
	mkdir -m 755 archive
	install -m 644 "$SAMPLE" archive/
	mkdir -m 0 archive/locked
	run "${AS_USER[@]}" "$TREE/bin/perfpipe" reprocess -o out archive
	rmdir archive/locked
	contains "$output" "1 whole, 0 salvaged, 1 failed"
	contains "$output" "locked: Permission denied"
}
