#!/usr/bin/env bats
# refine, on recordings made by hand.
load helpers

# recording < LINES
recording() {
	mkdir -p out
	stream $'host=node7\trank=3\tclock=monotonic\trecording='"${1:-1}" >out/recording.pp
}

# sample TIME PID WEIGHT STACK COMM
sample() {
	echo "sample | $1 | $2 | $2 | - | ${EVENT:-cpu-clock}(ns) | 1 | $3 | $4 | $5"
}

@test "labels come first, and every record gets the host and rank" {
	recording <<<"label | 10 | container | abc"
	sample 1.0 10 5 'main;work' app | stream host=other | perfpipe refine out >got.pp
	same "$(perfpipe select --host node7 --rank 3 --label container=abc got.pp | perfpipe fold)" \
		"app;main;work 5"
}

@test "idle samples are left out and counted, unless they are asked for" {
	recording </dev/null
	{ sample 1.0 0 5 idle swapper && sample 2.0 0 5 idle swapper && sample 3.0 0 5 idle swapper &&
		sample 4.0 10 5 work app; } | stream >in.pp
	perfpipe refine --strict out in.pp >got.pp
	same "$(perfpipe fold got.pp)" "app;work 5"
	contains "$(<got.pp)" "left out 3 samples of the idle loop (75.0% of all)"
	same "$(perfpipe refine --keep-idle out in.pp | perfpipe fold | total)" 20
	same "$(perfpipe refine --stamp out in.pp | perfpipe fold | total)" 20
}

@test "a profiler's samples are left out, but not those of a later process with its pid" {
	recording <<-'END'
		label | 20 | profiler | py-spy
		label | 20 | profiler-start | 2.0
		label | 20 | profiler-end | 4.0
	END
	{ sample 1.0 20 1 before app && sample 3.0 20 2 spy py-spy && sample 5.0 20 4 after app &&
		sample 5.0 30 8 execve perfpipe-start; } | stream | perfpipe refine out >got.pp
	same "$(perfpipe fold got.pp)" $'app;after 4\napp;before 1'
	contains "$(<got.pp)" "left out 1 samples of the profilers"
}

@test "--dwarf gives each process its deeper stacks, and loses no process" {
	recording </dev/null
	{
		sample 1.0 1 9 '[unknown];[unknown];[unknown];leaf' no-fp
		sample 1.0 2 9 'main;a;b;leaf' deep
		sample 1.0 3 9 'leaf' only-fp
		sample 1.0 5 9 'leaf' dwarf-lost-most
	} | stream >fp.pp
	{
		sample 1.0 1 8 'main;a;leaf' no-fp
		sample 1.0 2 8 'b;leaf' deep
		sample 1.0 4 8 'leaf' only-dwarf
		sample 1.0 5 2 'main;leaf' dwarf-lost-most
	} | stream >dwarf.pp
	same "$(perfpipe refine --dwarf dwarf.pp out fp.pp | perfpipe fold)" "deep;main;a;b;leaf 9
dwarf-lost-most;leaf 9
no-fp;main;a;leaf 8
only-dwarf;leaf 8
only-fp;leaf 9"
	same "$(perfpipe refine --dwarf <(cat dwarf.pp) out < <(cat fp.pp) | perfpipe fold)" \
		"$(perfpipe refine --dwarf dwarf.pp out fp.pp | perfpipe fold)"
}

@test "--dwarf prefers stacks that reach a root to deeper ones that do not" {
	recording </dev/null
	sample 1.0 1 9 'runtime.goexit.abi0;work' app | stream >fp.pp
	sample 1.0 1 9 'b;c;d;work' app | stream >dwarf.pp
	same "$(perfpipe refine --dwarf dwarf.pp out fp.pp | perfpipe fold)" "app;runtime.goexit.abi0;work 9"
	same "$(perfpipe refine --dwarf fp.pp out dwarf.pp | perfpipe fold)" "app;runtime.goexit.abi0;work 9"
}

@test "a stack by frame pointers that reaches no root is marked, and no other" {
	recording </dev/null
	local app=',/bin/app,,,,,' libc=',/lib/libc.so.6,,,,,' kernel='k,[kernel.kallsyms],,,,,'
	detailed() { echo "$(sample 1.0 1 1 "$1" app) | - | - | - | - | $2"; }
	{
		detailed 'main;whole' "$app;$app"
		detailed '[unknown];thread_function;stripped_libc' "$libc;$app;$app"
		detailed 'ret_from_fork;kernel_thread' "$kernel;$kernel"
		detailed 'msort;compare' "$libc;$app"
	} | stream >in.pp
	same "$(perfpipe refine out in.pp | perfpipe fold | grep truncated)" "app;[truncated];msort;compare 1"
	recording <<<"label | - | call-graph | dwarf"
	lacks "$(perfpipe refine out in.pp | perfpipe fold)" truncated
}

@test "--fp replaces the samples on Go's system stack, for as long as it sampled their thread" {
	recording <<<"label | - | call-graph | dwarf"
	{
		sample 2.0 1 1 'runtime.goexit;main.main;leaf' go
		sample 3.0 1 2 'runtime.goexit;main.main;runtime.systemstack.abi0;gc' go
		sample 4.0 1 1 'runtime.goexit;main.main;leaf' go
	} | stream >fp.pp
	{
		sample 1.0 1 4 '[truncated];runtime.systemstack.abi0;early' go
		sample 2.1 1 8 'runtime.goexit;main.main;caller;leaf' go
		sample 3.1 1 16 '[truncated];runtime.systemstack.abi0;gc' go
		sample 3.1 2 32 '[truncated];runtime.systemstack.abi0;other_thread' go
	} | stream >dwarf.pp
	same "$(perfpipe refine --fp <(cat fp.pp) out dwarf.pp | perfpipe fold)" \
		"go;[truncated];runtime.systemstack.abi0;early 4
go;[truncated];runtime.systemstack.abi0;other_thread 32
go;runtime.goexit;main.main;caller;leaf 8
go;runtime.goexit;main.main;runtime.systemstack.abi0;gc 2"
}

@test "a recording of version 2 opens, with its totals, its detail and its waits" {
	local recording=$DATA/formats/recording-2
	same "$(perfpipe fold "$recording" | total)" 2048323281
	same "$(perfpipe fold "$recording" | total kiln.py:grind)" 2006534959
	same "$(perfpipe fold --event wait "$recording" | total 'kiln.py:rest.*\[sleep\]')" 2001880939
}

@test "a recording of version 1 opens, and a newer one is refused" {
	perfpipe gather --strict "$DATA/formats/recording-1" >got.pp
	same "$(perfpipe select --host node7 --rank 2 got.pp | perfpipe fold --count | total '^split')" 30
	recording 99 <<<"label | - | command | true"
	run -1 perfpipe refine out /dev/null
	contains "$output" "a newer perfpipe"
	run -1 perfpipe refine got.pp
	contains "$output" "not a recording directory"
}
