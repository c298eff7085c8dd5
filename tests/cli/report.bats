#!/usr/bin/env bats
# run, report and gather, with real perf.
load helpers

setup_file() {
	file_can_run need_perf || return 0
	export RECORDING=$BATS_FILE_TMPDIR/recording
	# A copy, which another user can read wherever the checkout is.
	install -m 755 "$PROGRAMS/split" "$BATS_FILE_TMPDIR/"
	# All of its samples are perf's, so that a reader's failure shows.
	perfpipe perfrec -o "$RECORDING" --mode cpu -F 2000 --runtime none --call-graph fp -- "$BATS_FILE_TMPDIR/split" 0.5
}

setup() {
	common_setup
	cp -a "$RECORDING" out
}

count_samples() {
	perfpipe fold --count "$1" 2>/dev/null | total
}

# crashing_perf NAME BYTES: a perf whose `script` dies of SIGSEGV after printing that much.
crashing_perf() {
	cat >"$1" <<-END
		#!/bin/bash
		unset PERFPIPE_PERF
		[ "\$1" = script ] || exec "$BUILD/bin/perfpipe" perf "\$@"
		"$BUILD/bin/perfpipe" perf "\$@" | head -c $2
		kill -SEGV \$\$
	END
	chmod +x "$1"
}

@test "run gives a 75/25 program within 3 points, with a summary on stderr" {
	run --separate-stderr perfpipe run -o 'new dir' -- "$PROGRAMS/split" 1
	same "$status:$output" "0:"
	between "$(share 'main;hot_three_quarters' <'new dir/profile.folded')" 72 78
	between "$(share 'main;hot_quarter' <'new dir/profile.folded')" 22 28
	between "$(total <'new dir/profile.folded')" 0.85e9 1.15e9
	contains "$stderr" "hot_three_quarters"
	contains "$stderr" "Lost: nothing"
	contains "$stderr" "new dir/flame.html"
	grep -q hot_quarter 'new dir/flame.html'
}

@test "run keeps the command's stdin, stdout and status, and still reports" {
	run -7 --separate-stderr perfpipe run -o new -- sh -c 'tr a-z A-Z; exit 7' <<<quiet
	same "$output" QUIET
	[ -s new/flame.html ]
}

@test "run passes on a signal, and reports what ran before it" {
	mkfifo started
	perfpipe run -o new -- sh -c "'$PROGRAMS/split' 0.1; echo >started; exec sleep 60" &
	read -r <started
	kill -TERM $!
	local status=0
	wait $! || status=$?
	same $status 143
	grep -q hot_three_quarters new/profile.folded
}

@test "run works for an ordinary user, and keeps everything private" {
	as_ordinary_user
	install -m 755 "$PROGRAMS/split" "$HOME/my app"
	cd "$HOME"
	"${AS_USER[@]}" "$TREE/bin/perfpipe" run -o 'my profile' -- './my app'
	between "$(share hot_three_quarters <'my profile/profile.folded')" 60 90
	same "$(find 'my profile' -perm /077)" ""
}

@test "report gives the same files when it is run again" {
	perfpipe report out >first
	cp out/profile.folded first.folded
	perfpipe report out/ | diff first -
	diff first.folded out/profile.folded
	same "$(find out -name '.*')" ""
}

@test "both routes give the same profile" {
	perfpipe report --strict --reader read -o a out
	perfpipe report --strict --reader perf -o b out
	same "$(count_samples a/profile.pp)" "$(count_samples b/profile.pp)"
	same "$(total hot_quarter <a/profile.folded)" "$(total hot_quarter <b/profile.folded)"
}

@test "when one perf crashes, report tries the other" {
	crashing_perf bad-perf 20000
	perfpipe gather out >whole.pp
	PERFPIPE_PERF=$PWD/bad-perf run perfpipe report --reader perf --strict out
	same "$status $(count_samples out/profile.pp)" "0 $(count_samples whole.pp)"
	contains "$output" SIGSEGV
	contains "$output" "bad-perf script stopped early"
}

@test "when read crashes, report falls back to perf" {
	perfpipe gather out >whole.pp
	copy_tree
	break_stage read
	run "$TREE/bin/perfpipe" report out
	same "$status $(count_samples out/profile.pp)" "0 $(count_samples whole.pp)"
	contains "$output" "perfpipe read was killed by SIGKILL"
}

@test "when every route crashes, report keeps the fullest result and says so" {
	copy_tree
	ln -sf /bin/false "$TREE/libexec/perfpipe/read"
	mkdir path
	crashing_perf small 5000
	crashing_perf large 40000
	crashing_perf path/perf 10000
	mv -f large "$TREE/libexec/perfpipe/perf-pinned"
	PERFPIPE_PERF=$TREE/libexec/perfpipe/perf-pinned perfpipe parse --data out/perf.data >large.pp

	PATH=$PWD/path:$PATH PERFPIPE_PERF=$PWD/small run -3 "$TREE/bin/perfpipe" report --strict out
	same "$(count_samples out/profile.pp)" "$(count_samples large.pp)"
	between "$(count_samples large.pp)" 20 900
	contains "${output#*Lost:}" SIGSEGV
}

@test "a ruined perf.data does not cost the GPU's part" {
	cp -r "$DATA/examples/gpu-out/gpu" out/
	echo ruined >out/perf.data
	run perfpipe report out
	same $status 0
	grep -q '_\[g\] ' out/profile.folded
	contains "${output#*Lost:}" "nothing could read perf.data"
}

@test "report opens a bare perf.data and a pack" {
	perfpipe report out
	cp out/perf.data old.data
	perfpipe report old.data
	same "$(total hot_ <old.data.report/profile.folded)" "$(total hot_ <out/profile.folded)"
	perfpipe pack out -o out.pack
	perfpipe report -o unpacked out.pack
	diff out/profile.folded unpacked/profile.folded
}

@test "report refuses what is not a recording, and leaves nothing behind" {
	echo text >notes.txt
	mkdir empty
	run -1 perfpipe report notes.txt
	[ ! -e notes.txt.report ]
	run -1 perfpipe report empty
	contains "$output" "empty is not a recording"
	same "$(ls -A empty)" ""
	run -1 perfpipe report absent
	run -2 perfpipe report
	run -2 perfpipe report --reader magic out
}

@test "a directory of nothing but an unreadable perf.data is refused, in few words" {
	mkdir junk && echo junk >junk/perf.data
	run -1 perfpipe report junk
	same "$(cut -d : -f 1 <<<"$output" | xargs)" "read gather report"
	same "$(ls -A junk)" perf.data
}

@test "a pack's losses name the pack, and no temporary path" {
	truncate -s -5000 out/perf.data
	perfpipe pack out -o 'cut one.pack'
	run -0 perfpipe report 'cut one.pack'
	contains "${output#*Lost:}" " cut one.pack/perf.data"
	lacks "$output" .gather.

	head -c 200 'cut one.pack' >stub.pack
	run -1 perfpipe report stub.pack
	contains "$output" "stub.pack"
	lacks "$output" .gather.
}

@test "report names an event that profile.folded leaves out" {
	perf_record -e cpu-clock,page-faults -o two.data -- "$PROGRAMS/split" 0.05
	run -0 --separate-stderr perfpipe report two.data
	contains "$stderr" "left out"
}

@test "report says when the recording is still being made" {
	run -0 flock out/recording.pp perfpipe report out
	contains "${output#*Notes:}" "out is still being recorded"
	run -0 perfpipe report out
	lacks "$output" "still being recorded"
}

@test "report of a read-only recording asks for another place" {
	as_ordinary_user
	cp -r out "$HOME/"
	cd "$HOME"
	chmod -R a=rX out
	run "${AS_USER[@]}" "$TREE/bin/perfpipe" report out
	local refusal="$status $output"
	run "${AS_USER[@]}" "$TREE/bin/perfpipe" report -o elsewhere out
	chmod -R u+w out
	same "$refusal" "1 report: cannot write in out; name another place with -o"
	grep -q hot_quarter elsewhere/profile.folded
}

@test "reports at once take turns, and clear what a killed one left" {
	mkdir out/.report.KILLED
	perfpipe report out &
	perfpipe report out
	wait $!
	same "$(find out -name '.*')" ""
	perfpipe fold out/profile.pp | diff out/profile.folded -
}

@test "any name will do for a recording" {
	for name in -dash "q'\"\$(x)" $'new\nline' '*[a]' $'\e[31m'; do
		cp -a out "./$name"
		perfpipe pack out -o "./$name.pack"
		for input in "$name" "$name.pack"; do
			run -0 perfpipe report --strict -- "$input"
			contains "$output" hot_quarter
			lacks "$output" $'\e'
		done
	done
}

@test "a rank's report is used only while it is up to date" {
	mkdir job && mv out job/a-rank0
	stream </dev/null >job/a-rank0/profile.pp
	touch -d '1 minute' job/a-rank0/profile.pp
	same "$(perfpipe gather job | count_samples -)" 0
	touch -d '2 minutes' job/a-rank0/perf.data
	same "$(perfpipe gather job | count_samples -)" "$(perfpipe gather "$RECORDING" | count_samples -)"
}

@test "ranks inside an ordinary recording are not passed over in silence" {
	cp -a "$RECORDING" out/a-rank0
	run -0 perfpipe report out
	contains "${output#*Notes:}" "ranks' directories in it are left out"
}

@test "the user's shell settings do not reach the pipelines" {
	perfpipe report -o plain out
	echo 'echo welcome' >greeting
	env SHELLOPTS=errexit:noclobber:noglob BASH_ENV="$PWD/greeting" perfpipe report --strict out
	diff plain/profile.folded out/profile.folded
}

@test "read, gather and every view give one answer for a recording directory" {
	cp -r "$DATA/examples/gpu-out/gpu" out/
	perfpipe gather out >whole.pp
	grep -q '_\[g\] ' < <(perfpipe fold whole.pp)
	perfpipe read out | perfpipe fold | diff <(perfpipe fold whole.pp) -
	for view in fold top summary expand select 'export --to speedscope'; do
		# shellcheck disable=SC2086 # A view may have options.
		diff <(perfpipe $view whole.pp | grep -a hot_) <(perfpipe $view out/ | grep -a hot_)
	done
	contains "$(perfpipe flame out)" hot_quarter
	perfpipe diff --strict out out/
}

@test "a view uses a report's profile only while it is whole and up to date" {
	local all
	all=$(count_samples out)
	perfpipe report --to +0.1 out
	between "$(count_samples out/profile.pp)" 1 $((all / 2))
	same "$(count_samples out)" "$all"
	perfpipe report out
	copy_tree
	ln -sf /bin/false "$TREE/libexec/perfpipe/gather.sh"
	"$TREE/bin/perfpipe" top out
	touch -d '1 minute' out/perf.data
	run -1 "$TREE/bin/perfpipe" top out
}

@test "gather needs no temporary file" {
	cp -r "$DATA/examples/gpu-out/gpu" out/
	same "$(TMPDIR=/nonexistent perfpipe gather --strict out | count_samples -)" "$(count_samples out)"
}

@test "a loss or a note is said once" {
	truncate -s -5000 out/perf.data
	for command in report top summary gather; do
		same "$command $(perfpipe $command out 2>&1 | grep -av ^lost | grep -ac 'perf.data is cut')" "$command 1"
	done
	same "$(flock out/recording.pp perfpipe report out 2>&1 | grep -c 'still being recorded')" 1
}
