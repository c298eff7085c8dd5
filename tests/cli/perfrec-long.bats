#!/usr/bin/env bats
# perfrec on what is already running, and on runs that are long or end badly.
# shellcheck disable=SC2016 # The commands' own shells expand these.
load recording

# remember_perfs: each perf's pid is appended to ./perfs.
remember_perfs() {
	wrap_perf <<<'echo $$ >>perfs'
}

@test "--ready-file lets a program wait, and -p ends when that does" {
	echo ready >go
	mkfifo begin
	start sh -c 'read -r _ <begin; until [ -e go ]; do :; done; exec "$0" 0.002' "$PROGRAMS/split"
	local waiter=$PID
	wrap_perf <<<'test ! -e go && echo >begin'
	perfpipe perfrec -o out --call-graph fp -p "$waiter" --ready-file go
	has_samples out/perf.data hot_
}

@test "-p takes in descendants, --ready-fd says when, and Ctrl-C ends it cleanly" {
	start sh -c '"$0" until stop & touch forked; wait' "$PROGRAMS/subject"
	local target=$PID
	eventually test -e forked
	mkfifo ready
	start sh -c 'exec perfpipe perfrec -o out --strict -F 99 -p "$0" --ready-fd 7 7>ready' "$target"
	same "$(cat ready)" ready
	eventually has_samples out/perf.data compute_until
	kill -INT "$PID"
	wait "$PID"
	kill -0 "$target"
	contains "$(perfpipe perf script -i out/perf.data)" compute_until
	contains "$(tail -n 1 out/recording.pp)" status=ok
}

@test "a process born while perf was attaching is picked up, and the miss is told" {
	mkfifo begin born
	start sh -c 'read -r _ <begin; "$0" until stop & echo >born; wait' "$PROGRAMS/subject"
	wrap_perf <<<'if mkdir once; then echo >begin; read -r _ <born; fi'
	start perfpipe perfrec -o out -p "$PID"
	eventually has_samples out/perf.000001.data compute_until
	kill -TERM "$PID"
	wait "$PID"
	contains "$(<out/recording.pp)" "1 of the threads began while perf was attaching"
}

@test "a target that is not there is an error" {
	run -1 perfpipe perfrec -o out -p 2147483647
	contains "$output" "there is no process 2147483647"
	run -1 perfpipe perfrec -o out --cgroup no/such/group
	contains "$output" cgroup
	run -1 perfpipe perfrec -o out --ready-fd 9 true
	echo "a file of the user's" >precious
	run -1 perfpipe perfrec -o out --ready-file precious true
	same "$(ls)" precious
}

@test "--duration leaves an attached process running, and ends a command" {
	start "$PROGRAMS/subject" until stop
	perfpipe perfrec -o out -p "$PID" --duration 200ms
	kill -0 "$PID"
	between "$(label out wall-time)" 0.19 2
	between "$(folded out | total compute_until)" 1 "$(label out wall-time | awk '{ print ($1 + 1) * 1e9 }')"
	run -0 perfpipe perfrec -o command --duration 100ms -- "$PROGRAMS/subject" until stop
	same "$(label command exit)" 143
}

@test "-a sees the command, and the profile has neither the idle loop nor the profilers" {
	need_system_wide
	perfpipe perfrec -o out -a -- "$PROGRAMS/split" 0.05
	folded out >got
	between "$(total '^split;.*hot_' <got)" 40e6 1e12
	same "$(total '^swapper' <got)" 0
	perfpipe read out/perf.data | perfpipe refine out |
		awk -F'\t' 'NR == FNR { if ($3 == "profiler") own[$2]; next } $1 == "sample" && $3 in own' \
			out/recording.pp - >own
	same "$(<own)" ""
}

@test "--cgroup records its members alone; a container's get their symbols and its id" {
	need_root
	need unshare
	unshare --mount --pid --fork true || skip "cannot make namespaces"
	local id
	id=$(printf '%064x' "$BASHPID")
	make_cgroup "docker-$id.scope"
	mkdir inside
	start "$PROGRAMS/split" 0.5
	start sh -c 'echo $$ >"$0/cgroup.procs"; exec unshare --mount --pid --fork sh -c "
		mount -t tmpfs none inside; cp \"$1\" inside/app; touch running; exec inside/app until stop"' \
		"$CGROUP" "$PROGRAMS/subject"
	local container=$PID
	eventually test -e running
	perfpipe perfrec -o out --cgroup "$CGROUP" --duration 300ms
	touch stop
	wait "$container"
	perfpipe gather out >profile.pp
	lacks "$(perfpipe fold profile.pp)" hot_
	contains "$(perfpipe select --label "container=$id" profile.pp | perfpipe fold)" "main;compute_until"
	contains "$(perfpipe parse --data out/perf.data | perfpipe fold)" "main;compute_until"
}

@test "after SIGKILL of the process group, report opens what was flushed" {
	remember_perfs
	start setsid perfpipe perfrec -o out -- "$PROGRAMS/subject" until stop
	eventually has_samples out/perf.data compute_until
	kill -KILL -- -"$PID"
	eventually sh -c '! grep -q "^State:.[^Z]" "/proc/$(tail -n 1 perfs)/status"'
	run -0 perfpipe report out
	contains "$output" "perfrec died"
	contains "$(<out/profile.folded)" compute_until
}

@test "a perf that dies is restarted, the gap is recorded and the command runs on" {
	remember_perfs
	start perfpipe perfrec -o out --call-graph fp -- sh -c '"$0" until stop; exit 6' "$PROGRAMS/subject"
	eventually has_samples out/perf.data compute_until
	kill -SEGV "$(tail -n 1 perfs)"
	eventually has_samples out/perf.000001.data compute_until
	touch stop
	wait "$PID" || same $? 6
	same "$(label out exit)" 6
	contains "$(<out/recording.pp)" "perf was killed by SIGSEGV, and was restarted: a gap of"
}

@test "a perf that hangs is replaced" {
	remember_perfs
	run -0 perfpipe perfrec -o out -F 99 --timeout 3s -- \
		sh -c 'kill -STOP "$(tail -n 1 perfs)"; until grep -q ^lost out/recording.pp; do sleep 0.1; done'
	contains "$output" "perf stopped answering, and was restarted"
}

@test "a perf that keeps dying is given up, and the command runs on" {
	wrap_perf <<<'[ ! -e perfs ] || exit 1; echo $$ >perfs'
	run -0 perfpipe perfrec -o out -F 99 -- \
		sh -c 'kill -KILL "$(cat perfs)"; until grep -q ^lost out/recording.pp; do sleep 0.02; done'
	contains "$output" "lost later samples: perf was killed by SIGKILL"
}

@test "a perf that outgrows --max-memory is restarted" {
	run -0 perfpipe perfrec -o out -F 99 --max-memory 4K -- \
		sh -c 'until grep -q ^lost out/recording.pp; do sleep 0.05; done'
	contains "$output" "past --max-memory, and was restarted"
	[ -e out/perf.000001.data ]
}

@test "rotated segments each stand alone, and together cover the run once" {
	start perfpipe perfrec -o out --rotate 100ms --call-graph fp -- sh -c '"$0" until stop; :' "$PROGRAMS/subject"
	eventually test -e out/perf.000003.data
	touch stop
	wait "$PID"
	contains "$(perfpipe perf script -i out/perf.000001.data)" compute_until
	local used
	used=$(label out cpu-time)
	# Where the kernel's part is not sampled, some is missing.
	between "$(folded out | total | awk -v used="$used" '{ print $1 / 1e9 / used }')" 0.8 1.15
}

@test "rotation among brief processes leaves no gap" {
	wrap_perf <<<'sleep 0.05'
	perfpipe perfrec -o out --runtime none --call-graph fp --rotate 0.2 --duration 3 -- \
		sh -c 'while :; do sleep 0.01 | sleep 0.02; done'
	between "$(find out -name '*.data' | wc -l)" 3 20
	lacks "$(<out/recording.pp)" "a gap"
}

@test "where two perfs cannot run at once, rotation leaves a gap and says so" {
	need flock
	wrap_perf <<<'exec 9>lock; flock -n 9 || { echo "Error: busy" >&2; exit 1; }'
	run -0 perfpipe perfrec -o out --rotate 50ms -F 99 -- \
		sh -c 'until grep -q ^lost out/recording.pp; do sleep 0.02; done'
	contains "$output" "status 1: busy, and was restarted: a gap of"
}

@test "--max-disk folds the oldest files into totals, and every sample is counted once" {
	mkdir all
	start perfpipe perfrec -o out -F 9999 --call-graph fp --runtime none --max-disk 1M -- "$PROGRAMS/subject" until stop
	# Links to every file, which keep what perfrec deletes.
	until [[ -e out/totals.pp.zst && ! -e out/perf.000003.data ]]; do
		kill -0 "$PID"
		cp -fl out/*.data all/ 2>/dev/null || sleep 0.1
		sleep 0.1
	done
	local subject
	subject=$(awk -F'\t' '$1 == "label" && $3 == "run" { print $2 }' out/recording.pp)
	STARTED+=("$subject")
	kill -STOP "$subject"
	exec {lock}<out/totals.lock && flock -s "$lock"
	contains "$(perfpipe fold out)" compute_until
	touch stop
	kill -CONT "$subject"
	eventually grep -q $'\texit\t' out/recording.pp
	cp -fl out/*.data all/
	exec {lock}<&-
	wait "$PID"
	[[ ! -e out/perf.data && -e all/perf.data ]]
	between "$(find out -type f -exec cat {} + | wc -c)" 1 1048576
	run -0 perfpipe report --strict out
	contains "$output" "totals by stack and minute"
	cp out/recording.pp all/
	diff <(perfpipe fold all | grep compute_until) <(grep compute_until out/profile.folded)
	same "$(perfpipe fold --count out | total compute_until)" "$(perfpipe fold --count all | total compute_until)"
}

@test "--max-disk keeps all of the sampler's time and of the waits, by line" {
	cp "$DATA/formats/recording-2.py" kiln.py
	perfpipe perfrec -o out -F 499 --call-graph fp --max-disk 120K -- python3 kiln.py
	[[ -e out/totals.pp.zst && ! -e out/perf.data ]]
	[[ $(id -u) != 0 || ! -e out/sampler || -e out/sampler/kernel ]]
	between "$(perfpipe fold --strict out | total kiln.py:grind)" 1.92e9 2.12e9
	between "$(perfpipe fold --event wait out | total 'kiln.py:rest.*\[sleep\]')" 1.95e9 2.15e9
}

@test "a process that outlives the command is named, and left alone" {
	perfpipe perfrec -o out -- sh -c '"$0" signals waiting >counts & echo $! >pid
		until [ -e waiting ]; do sleep 0.01; done' "$PROGRAMS/subject" 3>&-
	kill "$(<pid)"
	contains "$(<out/recording.pp)" "subject (pid $(<pid)) runs on"
	eventually test -s counts
}

@test "one that is still at work after --timeout is a loss" {
	run -3 perfpipe perfrec -o out --strict --timeout 5s -- sh -c '"$0" until stop >/dev/null 2>&1 &' "$PROGRAMS/subject" 3>&-
	contains "$output" "runs on, and was still at work"
}

@test "a job of the shell that became perfrec is no part of the command" {
	sh -c '"$0" until stop & exec perfpipe perfrec -o out --rotate 50ms -- sh -c "$1"' "$PROGRAMS/subject" \
		'until [ -e out/perf.000003.data ]; do sleep 0.02; done' 3>&-
	lacks "$(folded out)" compute_until
	lacks "$(<out/recording.pp)" "runs on"
}

@test "recording stops before the disk is full, and the command runs on" {
	need_root
	need unshare
	unshare --mount true || skip "cannot make namespaces"
	mkdir disk
	echo '"$1" until stop & until grep -q ^lost disk/out/recording.pp; do sleep 0.05; done
		touch stop; wait; echo saved >disk/result' >job
	run -0 unshare --mount sh -ec 'mount -t tmpfs -o size=1M none disk
		perfpipe perfrec -o disk/out -F 4999 --call-graph fp -- sh job "$0"; cp -r disk copy' "$PROGRAMS/subject"
	contains "$output" "the disk is nearly full"
	same "$(<copy/result)" saved
	contains "$(folded copy/out)" compute_until
}
