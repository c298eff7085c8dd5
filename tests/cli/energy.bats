#!/usr/bin/env bats
load helpers

# joules SOURCE TIME=JOULES...: readings of an energy counter.
joules() {
	local reading
	for reading in "${@:2}"; do
		echo "counter | ${reading%=*} | $1 | energy | ${reading#*=} | J"
	done
}

# watts SOURCE TIME=WATTS...
watts() {
	joules "$@" | sed 's/energy\(.*\)J$/power\1W/'
}

# kernel START MILLISECONDS NAME [DEVICE [PID]]
kernel() {
	echo "sample | $1 | ${5:-10} | 10 | - | gpu(ns) | 1 | ${2}000000 | $3 | app | ${4:-0}"
}

# cpu TIME MILLISECONDS STACK
cpu() {
	echo "sample | $1 | 10 | 10 | - | cpu-clock(ns) | 1 | ${2}000000 | $3 | app"
}

shares() {
	perfpipe energy "$@" | perfpipe fold
}

totals() {
	perfpipe energy --total "$@" | tr '\t' ' '
}

@test "an interval's joules go to what ran in it, and the rest is idle" {
	{
		joules gpu0 1=0 2=400 3=500 4=560
		kernel 1.0 750 matmul && kernel 1.75 500 across
	} | stream | shares >got
	same "$(<got)" "[idle];[gpu0 idle] 135000000
app;across 125000000
app;matmul 300000000"
}

@test "kernels that overlap share the time in which the GPU was busy" {
	{ joules gpu0 1=0 2=100 && kernel 1.0 500 one && kernel 1.0 500 two; } | stream | shares >got
	same "$(<got)" "[idle];[gpu0 idle] 50000000
app;one 25000000
app;two 25000000"
}

@test "CPU samples share the packages and memory, and kernels only their own GPU" {
	{
		joules package-0 1=0 2=40 && joules dram-0 1=0 2=8 && joules gpu0 1=0 2=70 && joules gpu1 1=0 2=300
		cpu 1.2 375 hot && cpu 1.8 125 warm && kernel 1.0 1000 matmul 1
	} | stream | shares >got
	same "$(<got)" "[idle];[dram-0 idle] 4000000
[idle];[package-0 idle] 20000000
app;hot 18000000
app;matmul 300000000
app;warm 6000000"
}

@test "a process's device 0 is found by its UUID" {
	{
		joules gpu0 1=0 2=70 && joules gpu3 1=0 2=300 && kernel 1.0 1000 matmul 0
		echo 'label | - | gpu0.uuid | GPU-a' && echo 'label | - | gpu3.uuid | GPU-d'
		echo 'label | 10 | gpu0.uuid | GPU-d'
	} | stream | shares >got
	same "$(<got)" "app;matmul 300000000"
}

# two_gpus: GPU-a uses 70 J and GPU-b 300 J, in one second.
two_gpus() {
	joules gpu0 1=0 2=70 && joules gpu1 1=0 2=300
	printf 'label | - | gpu%s\n' '0.uuid | GPU-a' '1.uuid | GPU-b'
}

@test "ranks that each call their GPU 0, or list one that is hidden from them, get their own joules" {
	{
		two_gpus && kernel 1.0 500 first 0 10 && kernel 1.0 1000 second 0 11
		printf 'label | %s\n' '10 | gpu0.uuid | GPU-a' '11 | gpu0.uuid | GPU-b' '11 | gpu0.uuid | GPU-a'
	} | stream | shares >got
	same "$(<got)" $'[idle];[gpu0 idle] 35000000\napp;first 35000000\napp;second 300000000'
}

@test "MIG slices share the joules of the GPU that lists them, or of the only one" {
	{
		two_gpus && kernel 1.0 1000 first 0 10 && kernel 1.0 500 second 0 11
		printf 'label | %s\n' '- | gpu1.mig | MIG-'{1,2} '10 | gpu0.uuid | GPU-1' '11 | gpu0.uuid | MIG-2'
	} | stream | shares >got
	same "$(<got)" $'app;first 200000000\napp;second 100000000'
	{ kernel 1.0 1000 sliced && echo 'label | 10 | gpu0.uuid | GPU-1'; } | stream >profile.pp
	same "$(two_gpus | grep -v gpu1 | stream | shares - profile.pp)" 'app;sliced 70000000'
	# With two it could be either, and a log need not have them all.
	same "$(two_gpus | stream | shares - profile.pp 2>stderr)" ''
	contains "$(<stderr)" 'a GPU that has no power readings'
	two_gpus | grep -v gpu1 | stream clock=realtime >log.pp
	same "$(shares log.pp profile.pp 2>/dev/null)" ''
	same "$(echo 'label | 10 | gpu0.mig | MIG-1' | stream | shares log.pp profile.pp -)" 'app;sliced 70000000'
}

@test "the job is not charged for a GPU that it never used, even a busy one" {
	{ two_gpus && echo 'counter | 1 | gpu1 | utilization | 90 | %'; } | stream >power.pp
	kernel 1.0 1000 matmul | stream | perfpipe energy - power.pp >got.pp 2>stderr
	same "$(perfpipe fold got.pp)" 'app;matmul 70000000'
	same "$(grep total-energy got.pp | cut -f 3)" gpu0
	contains "$(<stderr)" 'no work on gpu1, so the 300.0 J used there are not counted'
	same "$(totals got.pp)" $'gpu0 70.000000\ngpu1 300.000000'
	{ joules package-0 1=0 2=8 && cpu 1.5 1000 main; } | stream >cpu.pp
	same "$(shares cpu.pp power.pp)" $'[unattributed];[gpu1 not traced] 300000000\napp;main 8000000'
}

@test "a minute's totals are spread over the minute" {
	joules gpu0 {30..90..10}=0 | awk -F' [|] ' -v OFS=' | ' '{ $5 = $2 * 10; print }' | stream >power.pp
	{ kernel 0 12000 one && kernel 41 12000 two && kernel 60 5000 one; } | stream $'grain=60\tuntil=70' >old.pp
	kernel 70 20000 new | stream | shares - old.pp power.pp >got
	same "$(<got)" $'[idle];[gpu0 idle] 110000000\napp;new 200000000\napp;one 170000000\napp;two 120000000'
}

@test "memory does not follow the number of readings or samples, and the total stays exact" {
	need time
	# The sanitizer holds on to what was freed.
	export ASAN_OPTIONS=quarantine_size_mb=0
	local seconds
	for seconds in 20000 80000; do
		awk -v n=$((seconds * 10)) 'BEGIN {
			print "#perfpipe 1\nevent\t1\tgpu\tns\nframe\t1\t-\t-\t-\tk\nstack\t1\t1"
			for (i = 0; i <= n; i++)
				printf "counter\t%.1f\tgpu0\tenergy\t%d\tJ\ncounter\t%.1f\tgpu1\tpower\t10\tW\n" \
					"sample\t%.1f\t1\t1\t-\t1\t1\t50000000\t1\tapp\t0\n" \
					"sample\t%.1f\t1\t1\t-\t1\t1\t50000000\t1\tapp\t1\n" \
					"sample\t%.2f\t1\t1\t-\t1\t1\t50000000\t1\tapp\t1\n",
					i / 10, 30 * i, i / 10, i / 10, i / 10, i / 10 + 0.05
			print "#end"
		}' | command time -f %M -o "peak.$seconds" perfpipe energy | perfpipe fold >got
		same "$(total idle <got) $(total app <got)" "$((seconds * 150))000000 $((seconds * 160))000000"
	done
	between "$(<peak.80000)" 0 $(($(<peak.20000) * 5 / 4))
}

@test "the parts add up to the total, to the microjoule, in any order" {
	awk 'BEGIN {
		srand(7)
		for (i = 0; i <= 50; i++) {
			printf "%f\tcounter | %.1f | gpu0 | energy | %.3f | J\n", rand(), 1 + i / 10, sum += 30 * rand()
			printf "%f\tcounter | %.1f | package-0 | power | %.2f | W\n", rand(), 1 + i / 10, 90 * rand()
		}
		for (i = 0; i < 3000; i++)
			printf "%f\tsample | %.6f | 10 | 10 | - | %s(ns) | 1 | %d | f%d | app | 0\n", rand(),
				7 * rand(), i % 2 ? "gpu" : "cpu-clock", 9e6 * rand(), i % 9
	}' | sort | cut -f 2 | stream >in.pp
	same "$(shares in.pp | total)" "$(totals in.pp | tr -d . | total)"
	between "$(shares in.pp | share idle)" 10 60
}

@test "the counter is used where it moves, and else the power is integrated" {
	{
		joules gpu0 1=0 1.5=0 2=123.456 && watts gpu0 1=999 2=999
		joules gpu1 1=0 2=0 && watts gpu1 1=100 2=300 3=300
	} | stream | totals >got
	same "$(<got)" "gpu0 123.456000
gpu1 500.000000"
}

@test "a sensor that never moved gets a note, and no zero" {
	run -0 --separate-stderr totals <(joules package-0 1=0 1.001=0 | stream)
	same "$output" ""
	contains "$stderr" "package-0 is left out"
	contains "$stderr" --repeat
}

@test "cores count only where there is no package" {
	{ watts core0 1=5 2=5 && watts core1 1=6 2=6; } | stream >cores.pp
	watts socket0-package 1=40 2=40 | stream >package.pp
	same "$(totals cores.pp package.pp)" "socket0-package 40.000000"
	same "$(shares cores.pp package.pp | total)" 40000000
	same "$(shares cores.pp | total)" 11000000
}

@test "ranks that log the same sensor count it once, and hosts are kept apart" {
	joules gpu0 1=0 2=100 3=200 | stream $'host=a\trank=0' >in.pp
	joules gpu0 1.5=0 2.5=100 3.5=200 | stream $'host=a\trank=1' >>in.pp
	{ joules gpu0 1=0 2=7 && kernel 1 1000 on_b; } | stream host=b >>in.pp
	same "$(totals in.pp)" "a:gpu0 250.000000
b:gpu0 7.000000"
	contains "$(shares in.pp)" "on_b 7000000"
}

@test "joined runs add up, without the time between them" {
	{ joules gpu0 1=0 2=100 900=0 901=50 && watts gpu1 1=10 2=10 3=10 900=10 901=10; } | stream >in.pp
	same "$(totals in.pp)" "gpu0 150.000000
gpu1 30.000000"
}

@test "a log on the wall clock lines up with a profile on the monotonic one" {
	# 23:59:58.5 UTC on that day is 1750723198.5.
	kernel 100.0 1000 matmul | stream $'host=a\tclock=monotonic\trealtime_offset=1750723098.5' >profile.pp
	TZ=UTC perfpipe power --from-log "$DATA/power/nvidia-smi.csv" >power.pp
	contains "$(shares profile.pp power.pp)" "app;matmul 200500000"
	TZ=EST5 perfpipe power --from-log "$DATA/power/nvidia-smi.csv" >power.pp
	run -0 shares profile.pp power.pp
	contains "$output" "no sample falls within the readings"
}

@test "--keep adds to its input, gives the totals as counters, and can be run again" {
	{ joules gpu0 1=0 3=100 && kernel 1.0 500 matmul && cpu 1.1 1 main; } | stream >in.pp
	perfpipe energy --keep in.pp | perfpipe energy --keep >out.pp
	same "$(perfpipe fold --event gpu out.pp)" "app;matmul 500000000"
	same "$(perfpipe fold --event energy out.pp | total)" 100000000
	same "$(grep $'^counter\t-' out.pp | cut -f 3- | tr '\t' ' ')" "gpu0 total-energy 100 J
gpu0 mean-power 50 W"
}

@test "an empty or doubtful result says why" {
	run -0 shares <(cpu 1.1 1 main | stream)
	contains "$output" "no power readings"
	run -0 shares <(joules gpu0 1=0 2=9 | stream)
	contains "$output" "no samples, so all the energy is shown as idle"
	run -0 shares <({ joules gpu0 1=0 2=9 && echo 'kernel | 1 | 2 | 1 | 1 | 0 | 7 | - | - | - | - | k'; } | stream)
	contains "$output" "perfpipe correlate"
	run -0 shares <({ joules gpu0 1=0 2=9 && kernel 1.5 2 k 1; } | stream)
	contains "$output" "a GPU that has no power readings"
	run -0 shares <({ joules gpu0 1=0 2=9 && kernel 1.5 2 k; } | stream)
	contains "$output" "the run took 2 ms"
	run -1 perfpipe energy "$DATA/power/nvidia-smi.csv"
	contains "$output" "power --from-log"
}

@test "a recording from an H200 has all its joules on its stacks or idle" {
	local recording=$DATA/examples/gpu-out
	perfpipe cupti-dump "$recording" | perfpipe correlate | shares - "$recording/power.pp" >got
	# The counter starts from 0, so its last reading is the total.
	same "$(total <got)" "$(awk '$4 == "energy" { last = $5 } END { printf "%.0f", last * 1e6 }' "$recording/power.pp")"
	between "$(total 'train.py:step' <got)" 1e4 1e7
}
