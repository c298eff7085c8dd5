#!/usr/bin/env bats
# perfrec with a command: a true profile, and a command that notices nothing.
# shellcheck disable=SC2016 # The commands' own shells expand these.
load recording

@test "a 75/25 program comes out within 3 points, and its weights add up across the change of rate" {
	perfpipe perfrec -o out -- "$PROGRAMS/split" 0.6
	perfpipe read out/perf.data >plain.pp
	perfpipe fold plain.pp >got
	between "$(share hot_three_quarters <got)" 72 78
	between "$(share hot_quarter <got)" 22 28
	between "$(total <got)" 540e6 660e6
	# A quarter of a second at the first rate and the rest at the second, or all at the first.
	between "$(perfpipe fold --count plain.pp | total)" 1100 2800
	same "$(perfpipe perf script -i out/perf.data -G -F event | awk '{ print $1 }' | sort -u | wc -l)" 1
}

@test "brief processes keep the first rate for longer, and so their weight" {
	perfpipe perfrec -o out --call-graph fp -- \
		sh -c 'for _ in $(seq 250); do "$0" 0.002; done' "$PROGRAMS/split"
	between "$(folded out --count | total hot_)" 3900 6200
	between "$(folded out | total hot_)" 440e6 600e6
}

@test "threads and a child that work across the change of rate keep their weights" {
	perfpipe perfrec -o out -- "$PROGRAMS/subject" phases
	folded out >got
	between "$(total ';before_threads' <got)" 88e6 112e6
	between "$(total ';in_thread' <got)" 350e6 450e6
	between "$(total ';in_child' <got)" 88e6 112e6
}

@test "perf slows down beside the in-process sampler, and speeds up for a program that has none" {
	need cc
	cc -O1 -static "$ROOT/tests/programs/split.c" -o static
	perfpipe perfrec -o out -- sh -c '"$0" 2.5; ./static 0.5' "$PROGRAMS/split"
	folded out --count >got
	# At the usual rates they would have at least 2,750 and 420.
	between "$(total ^split <got)" 100 2600
	between "$(total ^static <got)" 300 600
}

@test "perf has none of the variables that are for the command" {
	wrap_perf <<<'env >perfs-environment'
	perfpipe perfrec -o out -- sh -c 'test -n "$PERFPIPE_SAMPLER"'
	run -1 grep -c ^PERFPIPE_SAMPLER perfs-environment
}

@test "a 2 ms program has samples in its own code every time" {
	for run in {1..10}; do
		perfpipe perfrec -o "$run" -- "$PROGRAMS/split" 0.002
		has_samples "$run/perf.data" hot_
	done
}

@test "the command keeps its stdin, stdout, stderr, other descriptors and status" {
	run -7 --separate-stderr perfpipe perfrec -o out -- \
		sh -c 'cat; echo oops >&2; echo five >&5; exit 7' <<<hello 5>five
	same "$output" hello
	# shellcheck disable=SC2154 # run sets it.
	same "${stderr%%$'\n'perfrec: no CPU samples*}" oops
	same "$(<five)" five
	run -139 perfpipe perfrec -o crash -- sh -c 'ulimit -c 0; kill -SEGV $$'
	same "$(label crash exit)" 139
}

@test "the command has the descriptors, signal state and limits that it would have had" {
	local show='ls /proc/self/fd; grep -E "^(Sig(Blk|Ign)|Umask|Cpus_allowed)" /proc/self/status; cat /proc/self/limits'
	trap '' USR2 HUP
	ulimit -S -n 200
	same "$(env --block-signal=PIPE --ignore-signal=CHLD perfpipe run -o out -- sh -c "$show" 2>/dev/null 7<&0 <&-)" \
		"$(env --block-signal=PIPE --ignore-signal=CHLD sh -c "$show" 7<&0 <&-)"
}

@test "the command has its environment, and the documented variables" {
	local variables=("PATH=$PATH" 'not.a-name=1' SHLVL=7 OLDPWD=/no/such PS1=prompt 'BASH_FUNC_f%%=() { :; }')
	env -i "${variables[@]}" perfpipe run -o out --mode cpu -- env >got 2>/dev/null
	same "$(head -n ${#variables[@]} got)" "$(env -i "${variables[@]}" env)"
	for name in $(tail -n +$((${#variables[@]} + 1)) got | cut -d= -f1); do
		grep -qw "$name" "$ROOT/docs/commands/perfrec.md"
	done
	env -i "${variables[@]}" perfpipe run -o none --mode cpu --runtime none --max-disk 4G -- env >got 2>/dev/null
	same "$(<got)" "$(env -i "${variables[@]}" env)"
}

@test "the other end of a pipe sees the command close it" {
	mkfifo in out.pipe five finish
	start sh -c 'exec perfpipe run -o out -- sh -c "exec <&- >&- 5>&-; read -r _ <finish" <in >out.pipe 5>five'
	exec 6>in
	timeout 60 cat out.pipe &
	timeout 60 cat five
	wait $!
	run -141 env --default-signal=PIPE timeout 60 sh -c 'exec yes >&6'
	echo >finish
	wait "$PID"
}

@test "every run of --repeat has the command's stdout" {
	same "$(perfpipe perfrec -o out --repeat 3 -- echo hello 2>/dev/null | uniq -c | xargs)" "3 hello"
}

@test "the command keeps the terminal" {
	need script
	script -qec "perfpipe perfrec -o out -- sh -c 'read -r line </dev/tty; test -t 1 && echo got \$line'" \
		/dev/null <<<word >seen
	contains "$(<seen)" "got word"
}

@test "Ctrl-C gives a report, and then stops the script that ran it" {
	need script
	echo 'perfpipe run -o out -- sh -c "touch running; exec sleep 600"; touch went-on' >job
	{ eventually test -e running && printf '\003'; } | env --default-signal=INT script -qc "bash job" /dev/null >seen
	same "$(label out exit)" 130
	[ -e out/profile.folded ]
	[ ! -e went-on ]
}

@test "a signal reaches the command once, whether it was for perfrec or for the process group" {
	start setsid perfpipe perfrec -o out -- "$PROGRAMS/subject" signals waiting >counts
	eventually test -e waiting
	kill -INT -- -"$PID"
	eventually test ! -e waiting
	touch waiting
	kill -USR1 "$PID"
	eventually test ! -e waiting
	kill -TERM "$PID"
	wait "$PID"
	same "$(<counts)" "INT 1 USR1 1"
}

@test "a command that cannot be run gets a shell's status, and costs no earlier recording" {
	perfpipe perfrec -o out -- true
	run -127 perfpipe perfrec -o out --force -- no-such-command
	contains "$output" "no-such-command: command not found"
	touch plain
	run -126 perfpipe perfrec -o out --force -- ./plain
	same "$(label out command)" true
	echo '#!/no/such/interpreter' >script
	chmod +x script
	run -127 perfpipe perfrec -o new -- ./script
	[ ! -e new ]
}

@test "an earlier recording is replaced only with --force, and other files never" {
	perfpipe perfrec -o out -- true
	touch out/notes.txt out/flame.html
	run -1 perfpipe perfrec -o out -- touch ran
	contains "$output" "already holds a recording"
	[ ! -e ran ]
	perfpipe perfrec -o out --force -- touch ran
	same "$(ls -I sampler -I wait out)" $'cpu-time.pp\nnotes.txt\nperf.data\nrecording.pp'
	mkdir -p project/gpu
	run -1 perfpipe perfrec -o project --force -- true
	contains "$output" "project/gpu is in the way"
	touch project/perf.data
	run -1 perfpipe perfrec -o project --force -- true
	same "$(ls project)" $'gpu\nperf.data'
	rmdir project/gpu
	perfpipe perfrec -o project --force -- true
	[ -s project/perf.data ]
	run -1 perfpipe perfrec -o busy -- perfpipe perfrec -o busy --force -- true
	contains "$output" "another perfrec is recording"
}

@test "without -o each recording gets a new private directory" {
	perfpipe perfrec true
	run -0 perfpipe perfrec true
	contains "$output" "$PWD/perfpipe.out.1"
	same "$(find perfpipe.out perfpipe.out.1 -perm /077)" ""
}

@test "each rank gets its own directory, labelled by host and rank" {
	local host
	host=$(uname -n)
	SLURM_PROCID=3 SLURM_STEP_ID=0 perfpipe perfrec -o out -- "$PROGRAMS/split" 0.01
	SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=4 perfpipe perfrec -o out -- true
	SLURM_PROCID=0 RANK=5 perfpipe perfrec -o out -- true
	same "$(ls out)" "$host-rank3"$'\n'"$host-rank4"$'\n'"$host-rank5"
	perfpipe read "out/$host-rank3/perf.data" | perfpipe refine "out/$host-rank3" |
		perfpipe select --rank 3 | perfpipe fold >got
	contains "$(<got)" hot_
	SLURM_PROCID=0 ENVIRONMENT=BATCH perfpipe perfrec -o batch -- true
	[ -e batch/recording.pp ]
}

@test "an empty recording is explained, and the command is run once" {
	run -0 perfpipe perfrec -o out -F 1 -- sh -c 'echo >>runs'
	contains "$output" "no CPU samples: the command used"
	contains "$(<out/recording.pp)" "try a higher -F"
	same "$(wc -l <runs)" 1
}

@test "--retry reruns faster until there are samples, and no more" {
	run -0 perfpipe perfrec -o out -F 1 --retry 9 -- "$PROGRAMS/split" 0.02
	contains "$output" "running it again at 10 Hz"
	contains "$output" "running it again at 100 Hz"
	lacks "$output" "at 10000 Hz"
	contains "$(folded out)" split
	run -0 perfpipe perfrec -o few -F 1 --retry 1 -- sh -c 'echo >>runs'
	same "$(wc -l <runs)" 2
	contains "$output" "try a higher -F"
}

@test "--repeat adds runs together, and stops at one that fails" {
	perfpipe perfrec -o out --repeat 5 -- "$PROGRAMS/split" 0.02
	same "$(label out run | tr -d '\n')" 12345
	between "$(folded out | total hot_)" 92e6 110e6
	run -4 perfpipe perfrec -o failed --repeat 3 -- sh -c 'echo >>runs; exit 4'
	contains "$output" "run 1 of 3 failed"
	same "$(wc -l <runs)" 1
}

@test "the command waits for a slow collector, and a hung one is named" {
	wrap_perf <<<'sleep 0.2; touch perf-started'
	perfpipe perfrec -o slow -- test -e perf-started
	wrap_perf <<<'exec sleep 600'
	run -1 perfpipe perfrec -o hung --mode cpu --runtime none --strict --timeout 100ms -- touch ran
	contains "$output" "the perf collector was not ready after 0.1 s"
	[ ! -e ran ]
}

@test "when perf fails, perfrec says why and still records the GPU" {
	[ -e "$BUILD/lib/perfpipe/libperfpipe_cupti.so" ] || skip "the injection library is not built"
	wrap_perf <<<'echo "Access to performance monitoring is limited." >&2; exit 255'
	run -0 perfpipe perfrec -o out --mode both -- sh -c 'test -f "$CUDA_INJECTION64_PATH" && touch "$PERFPIPE_GPU_DIR/mark"'
	contains "$output" "lost CPU samples: perf exited with status 255: Access to performance"
	[ -e out/gpu/mark ]
	run -3 perfpipe perfrec -o strict --mode both --strict -- true
	contains "$output" "the command did not initialise CUDA"
}

@test "where nothing can sample, perfrec says why and runs the command unless --strict" {
	run -4 "$PROGRAMS/subject" sandbox perfpipe perfrec -o out --mode cpu --runtime none -- sh -c 'exit 4'
	contains "$output" "perf cannot sample the command: perf_event_open is not permitted"
	contains "$(<out/recording.pp)" "--cap-add PERFMON"
	run -1 "$PROGRAMS/subject" sandbox perfpipe perfrec -o strict --mode cpu --runtime none --strict -- touch ran
	[ ! -e ran ]
}

@test "where perf is refused, what the sampler cannot see still has its weight" {
	need cc
	cc -O1 -static "$ROOT/tests/programs/split.c" -o static
	"$PROGRAMS/subject" sandbox perfpipe perfrec -o out --mode cpu -- ./static 0.2
	contains "$(<out/recording.pp)" "--cap-add PERFMON"
	between "$(perfpipe fold out | total ';.unsampled')" 195e6 215e6
}

@test "an event of the kernel's is refused for want of permission, and not rerun" {
	as_ordinary_user
	[ "$(</proc/sys/kernel/perf_event_paranoid)" -ge 2 ] || skip "anyone may sample the kernel here"
	cd "$HOME"
	run -0 "${AS_USER[@]}" "$TREE/bin/perfpipe" perfrec -o out -e context-switches --retry 2 -- \
		sh -c 'sleep 0.01; echo >>runs'
	contains "$output" "no permission to sample the kernel: perf_event_paranoid is"
	lacks "$output" -F
	same "$(wc -l <runs)" 1
	run -0 "${AS_USER[@]}" "$TREE/bin/perfpipe" perfrec -o trace -e sched:sched_switch -- true
	contains "$output" "no permission to sample the kernel"
}

@test "run says each thing once" {
	run -0 perfpipe run -o out -e no-such-event -F 1 --runtime none -- "$PROGRAMS/split" 0.02
	same "$(grep -c 'no-such-event is not available' <<<"$output")" 1
	same "$(grep -ciE 'no (CPU )?samples' <<<"$output")" 1
}

@test "a program that only sleeps is not told to sample faster" {
	run -0 perfpipe perfrec -o out -F 1 --runtime none -- sleep 0.5
	contains "$output" "no CPU samples: the command was waiting"
	lacks "$output" -F
}

@test "labels give the wall time, the CPU time and each command line" {
	perfpipe perfrec -o out -- sh -c '"$0" 0.2; sleep 0.2' "$PROGRAMS/split"
	between "$(label out cpu-time)" 0.2 0.23
	between "$(label out wall-time)" 0.4 60
	contains "$(label out cmdline)" $'\n'"$PROGRAMS/split 0.2"
}

@test "a missing event falls back to cpu-clock, and that to task-clock" {
	run -0 perfpipe perfrec -o out -e no-such-event -- "$PROGRAMS/split" 0.01
	contains "$output" "no-such-event is not available, so cpu-clock is sampled"
	has_samples out/perf.data hot_
	wrap_perf <<<'[[ $* != *cpu-clock* ]] || exit 255'
	run -0 perfpipe perfrec -o task -- "$PROGRAMS/split" 0.01
	contains "$output" "so task-clock is sampled"
	contains "$(perfpipe read task/perf.data)" $'\ttask-clock'
	has_samples task/perf.data hot_
}

@test "flags that an old perf or kernel lacks are dropped" {
	wrap_perf <<-'END'
		for word; do
			case $word in
			--buildid-mmap) echo "Failed: no support to record build id in mmap events" >&2 ;;
			--control* | --no-bpf-event | --compression*) echo "Error: unknown option \`${word#--}'" >&2 ;;
			*) continue ;;
			esac
			exit 129
		done
	END
	run -0 perfpipe perfrec -o out --strict --call-graph dwarf -- "$PROGRAMS/split" 0.05
	same "$output" ""
	between "$(folded out | total hot_)" 45e6 55e6
}

@test "when locked memory is short the buffer shrinks, and DWARF is given up" {
	build_without_frame_pointers
	wrap_perf <<<'[[ $* =~ " -m "[1-8]" " ]] || { echo "Permission error mapping pages." >&2; exit 255; }'
	run -0 perfpipe perfrec -o out -F 999 -- ./lean 0.02
	contains "$output" "too little memory may be locked for DWARF"
	has_samples out/perf.data hot_
}

@test "extra flags reach perf, and one that it refuses is quoted" {
	perfpipe perfrec -o out --perf-arg=-e --perf-arg=page-faults/period=1/u -- "$PROGRAMS/split" 0.01
	between "$(folded out --event page-faults/period=1/u | total)" 30 300
	run -5 perfpipe perfrec -o bad --mode cpu --runtime none --perf-arg=--no-such-flag -- sh -c 'exit 5'
	contains "$output" "unknown option \`no-such-flag'"
	contains "$output" "the command runs unprofiled"
}

@test "by default, perf's stacks are whole in a program without frame pointers, also behind one with them" {
	build_without_frame_pointers
	perfpipe perfrec -o out -- "$PROGRAMS/subject" sandbox ./lean 0.1
	same "$(label out call-graph)" dwarf
	folded out >got
	between "$(total hot_ <got)" 90e6 110e6
	same "$(total '^lean;_start;.*;main;hot_' <got)" "$(total hot_ <got)"
	[ ! -e out/fp.data ]
}

@test "by default, a leaf that gcc gives no frame keeps its caller" {
	need gcc
	[ "$(uname -m)" = x86_64 ] || skip "DWARF stacks are unwound on x86-64 only"
	gcc -O2 -fno-omit-frame-pointer -x c - -o app <<-'END'
		volatile long sink;
		__attribute__((noinline)) void leaf(long n) { while (n--) sink += sink / 3; }
		int main(int argc, char **argv) { leaf(argc * 30000000L); return 0; }
	END
	perfpipe perfrec -o out --runtime none -- ./app
	folded out >got
	between "$(share ';main;leaf' <got)" 85 100
	same "$(total ';leaf' <got)" "$(total ';main;leaf' <got)"
}

@test "--call-graph smart gives each process whole stacks, once" {
	build_without_frame_pointers
	perfpipe perfrec -o out --call-graph smart -F 999 -- sh -c './lean 0.1; "$0" 0.1' "$PROGRAMS/split"
	perfpipe gather --no-inline out | perfpipe fold >got
	between "$(total '^lean;.*;main;hot_' <got)" 90e6 110e6
	between "$(total '^split;.*;main;hot_' <got)" 90e6 110e6
}

@test "an ordinary user records two ranks at once, and is told what they may not" {
	as_ordinary_user
	cp "$PROGRAMS/split" "$HOME"
	cd "$HOME"
	ulimit -l 64
	RANK=0 "${AS_USER[@]}" "$TREE/bin/perfpipe" perfrec -o out -- \
		env RANK=1 "$TREE/bin/perfpipe" perfrec -o out -- ./split 0.02
	has_samples out/*-rank0/perf.data hot_
	has_samples out/*-rank1/perf.data hot_
	[ "$(</proc/sys/kernel/perf_event_paranoid)" -gt 0 ] || return 0
	run -1 "${AS_USER[@]}" "$TREE/bin/perfpipe" perfrec -o all -a -d 1
	contains "$output" "perf_event_paranoid is"
}

@test "a JIT map is kept with the recording" {
	perfpipe perfrec -o out -F 99 -- sh -c 'echo $$ >pid; echo "1000 10 jitted" >/tmp/perf-$$.map
		until ls -l /proc/$PPID/fd | grep -q perf-$$.map; do sleep 0.02; done
		echo "2000 10 later" >>/tmp/perf-$$.map; rm /tmp/perf-$$.map'
	same "$(<"out/symbols/perf-$(<pid).map")" $'1000 10 jitted\n2000 10 later'
}

@test "--then is given the directory, and its status counts only after the command's" {
	printf '#!/bin/sh\necho "$@" "${CUDA_INJECTION64_PATH:-clean}"; exit 9\n' >follower
	chmod +x follower
	run -9 perfpipe perfrec -o out --mode both --strict --then ./follower -- true
	contains "$output" "--strict $PWD/out clean"
	run -5 perfpipe perfrec -o failed --then ./follower -- sh -c 'exit 5'
}

@test "options that make no sense together are bad usage" {
	run -2 perfpipe perfrec
	run -2 perfpipe perfrec -p 1 -a
	run -2 perfpipe perfrec -p one
	run -2 perfpipe perfrec -a --retry 1
	run -2 perfpipe perfrec -a --mode gpu
	run -2 perfpipe perfrec --repeat 0 true
	same "$(ls)" ""
}
