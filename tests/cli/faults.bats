#!/usr/bin/env bats
# Killed stages, full disks and closed pipes: a true message and status, and no file that lies.
load helpers

setup_file() {
	file_can_run need_perf || return 0
	export RECORDING=$BATS_FILE_TMPDIR/recording
	perfpipe perfrec -o "$RECORDING" --mode cpu -F 2000 -- "$PROGRAMS/split" 0.3
	# Give it every source, so that every stage runs.
	cp -r "$DATA/examples/gpu-out/gpu" "$RECORDING/"
	mkdir "$RECORDING/runtime"
	echo 'process 1:"python";work (app.py:3) 5' >"$RECORDING/runtime/py-spy.1.txt"
	stream >"$RECORDING/power.pp" <<-'END'
		counter | 1.0 | gpu0 | power | 100 | W
		counter | 2.0 | gpu0 | power | 100 | W
	END
}

setup() {
	common_setup
	cp -a "$RECORDING" out
}

teardown() {
	! mountpoint -q small || umount small
}

@test "a killed source or joining stage costs only its own part, and is named" {
	for stage in refine unfold merge-scale balance wait-dump correlate energy; do
		copy_tree "$PWD/without $stage"
		break_stage $stage
		run -0 "$TREE/bin/perfpipe" report out
		contains "${output#*Lost:}" "$stage was killed by SIGKILL"
		between "$(total hot_ <out/profile.folded)" 0.25e9 0.35e9
		lacks "$output" .bash
		grep -q "$stage was killed" out/flame.html
	done
	run -3 "$TREE/bin/perfpipe" report --strict out
}

@test "a killed output stage fails the report and leaves no partial or stale file" {
	for pair in fold:profile.folded flame:flame.html; do
		perfpipe report out
		copy_tree "$PWD/without ${pair%:*}"
		break_stage "${pair%:*}"
		run -1 "$TREE/bin/perfpipe" report out
		contains "$output" "${pair#*:} was not written: ${pair%:*} was killed by SIGKILL"
		[ ! -e "out/${pair#*:}" ]
		[ -s out/profile.pp ]
	done
}

@test "a killed gather or summary fails the report" {
	for stage in gather summary; do
		copy_tree "$PWD/without $stage"
		break_stage $stage
		run -1 "$TREE/bin/perfpipe" report out
		contains "$output" "$stage was killed by SIGKILL"
		[ $stage = summary ] || [ ! -e out/profile.pp ]
	done
}

@test "run says when its report was killed, and keeps the recording" {
	copy_tree
	break_stage report
	run "$TREE/bin/perfpipe" run -o new -- true
	contains "$output" SIGKILL
	[ "$status" != 0 ]
	perfpipe report new
}

@test "a report that is stopped leaves no file or stage behind" {
	copy_tree
	stall_stage read
	"$TREE/bin/perfpipe" report out &
	read -r stage <started
	kill -TERM $!
	wait $! || true
	same "$(ls -A out)" "$(ls -A "$RECORDING")"
	[ ! -e "/proc/$stage" ]
}

@test "on a disk of any size, a report is whole or says that it is not" {
	need_root
	perfpipe report -o whole out
	mkdir small
	local outcomes=
	for size in 4k 16k 48k 128k 320k 1m 32m; do
		mount -t tmpfs -o size=$size tmpfs small || skip "cannot mount a tmpfs"
		run perfpipe report --strict -o small out
		outcomes+=" $status"
		if ! cmp -s small/profile.folded whole/profile.folded; then
			[ "$status" != 0 ]
			contains "$output" "No space left on device"
		fi
		[ ! -e small/flame.html ] || contains "$(tail -n 2 small/flame.html)" "</html>"
		[ ! -e small/profile.pp ] || contains "$(tail -n 1 small/profile.pp)" "#end"
		umount small
	done
	[[ $outcomes == " 1 "* && $outcomes != *" 1" ]]
}

filters=(expand select 'refine out' correlate 'energy --keep' 'merge-scale -' fold flame top summary
	'diff -' 'export --to pprof' 'export --to trace' 'export --to speedscope' 'export --to gprofiler')
producers=('read out/perf.data' 'parse --data out/perf.data' 'cupti-dump out/gpu'
	'unfold out/runtime' 'gather out')

@test "every command fails when its output does not fit" {
	perfpipe gather out >profile.pp
	for command in "${filters[@]/%/ profile.pp}" "${producers[@]}" --help {fold,report}' --help'; do
		run -1 bash -c "perfpipe $command <profile.pp >/dev/full"
		contains "$command: $output" "No space left on device"
	done
}

@test "every command stops when its reader has gone" {
	perfpipe gather out >profile.pp
	mkfifo gone
	exec {both}<>gone
	exec {closed}>gone {both}>&-
	for command in "${filters[@]/%/ profile.pp}" "${producers[@]}"; do
		run bash -c "env --default-signal=PIPE perfpipe $command <profile.pp >&$closed"
		same "$command: $status" "$command: 141"
		run -1 bash -c "env --ignore-signal=PIPE perfpipe $command <profile.pp >&$closed"
		contains "$command: $output" "Broken pipe"
	done
}

@test "a report whose reader has gone still writes its files" {
	mkfifo gone
	exec {both}<>gone
	exec {closed}>gone {both}>&-
	run -141 bash -c "env --default-signal=PIPE perfpipe report out >&$closed"
	lacks "$output" report:
	grep -q hot_quarter out/flame.html
}
