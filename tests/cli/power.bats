#!/usr/bin/env bats
# The live sensors, through a stand-in NVML and a made-up powercap tree.
# shellcheck disable=SC2030,SC2031 # Each test sets up its own stand-in.
load helpers

setup_file() {
	"${CC:-cc}" -shared -fPIC "$ROOT/tests/standin/nvml.c" -o "$BATS_FILE_TMPDIR/libnvidia-ml.so.1"
}

setup() {
	common_setup
	export PERFPIPE_NVML=$BATS_FILE_TMPDIR/libnvidia-ml.so.1 PERFPIPE_POWERCAP=$PWD/powercap
}

teardown() {
	[ -z "${logger:-}" ] || kill "$logger" 2>/dev/null || true
}

# zone FOLDER NAME MICROJOULES
zone() {
	mkdir -p "powercap/$1"
	echo "$2" >"powercap/$1/name"
	echo "$3" >"powercap/$1/energy_uj"
	echo 262143000000 >"powercap/$1/max_energy_range_uj"
}

# Between these two, the logger reads only when it starts and when it is stopped.
start_logger() {
	mkfifo ready
	perfpipe power --interval 1h --ready-fd 5 >power.pp 2>stderr 5>ready 3>&- &
	logger=$!
	read -r _ <ready
}

stop_logger() {
	kill -TERM "$logger" && wait "$logger" && logger=
}

totals() {
	perfpipe energy --total "$@" | tr '\t' ' '
}

mean_watts() {
	perfpipe energy "$2" | awk -v source="$1" '$3 == source && $4 == "mean-power" { print $5 }'
}

@test "each GPU is read through its energy counter, or else through its power" {
	STANDIN_GPUS=ep perfpipe power --interval 50ms --duration 600ms >power.pp 2>stderr
	between "$(mean_watts gpu0 power.pp)" 90 110
	between "$(mean_watts gpu1 power.pp)" 200.99 201.01
	between "$(grep -c $'gpu0\tutilization\t85\t%' power.pp)" 2 13
	contains "$(<power.pp)" $'label\t-\tgpu1.uuid\tGPU-standin-1'
	contains "$(<power.pp)" clock=monotonic
	lacks "$(<power.pp)" $'gpu1\tenergy'
	lacks "$(<stderr)" --repeat
}

@test "RAPL's packages and memory are read across a wrap, and nothing twice" {
	zone intel-rapl:0 package-0 262142000000 && zone intel-rapl:1 package-1 5
	zone intel-rapl:0:0 core 0 && zone intel-rapl:1:1 dram 0
	zone intel-rapl:2 psys 0 && zone intel-rapl-mmio:0 package-0 0
	start_logger
	zone intel-rapl:0 package-0 2500000 && zone intel-rapl:1 package-1 7000005
	zone intel-rapl:0:0 core 999 && zone intel-rapl:1:1 dram 1250000
	zone intel-rapl:2 psys 999 && zone intel-rapl-mmio:0 package-0 999
	stop_logger
	same "$(totals power.pp)" "package-0 3.500000
package-1 7.000000
dram-1 1.250000"
	contains "$(<stderr)" "GPU energy is not measured: NVML failed with error 9, Driver Not Loaded"
}

@test "a counter that was reset is a loss, and not a wrap" {
	zone intel-rapl:0 package-0 5000000 && zone intel-rapl:1 package-1 0
	start_logger
	zone intel-rapl:0 package-0 1000000 && zone intel-rapl:1 package-1 2000000
	stop_logger
	same "$(totals power.pp 2>/dev/null)" "package-1 2.000000"
	contains "$(<stderr)" "lost 1 power reading: package-0's counter was reset"
}

@test "a GPU's counter that leaps is a loss, and its power bridges the leap" {
	export STANDIN_GPUS=e STANDIN_MILLIJOULES=$PWD/counter
	echo 1000 >counter
	start_logger
	echo 4294967295000 >counter
	stop_logger
	between "$(mean_watts gpu0 power.pp 2>/dev/null)" 100.9 101.1
	contains "$(<stderr)" "more than the device can draw"
}

@test "the slices of a MIG GPU are listed under it" {
	same "$(STANDIN_GPUS=pm perfpipe power --duration 1ms | grep ^label | cut -f 3-4 | paste -s)" \
		$'gpu0.uuid\tGPU-standin-0\tgpu1.uuid\tGPU-standin-1\tgpu1.mig\tMIG-standin-0\tgpu1.mig\tMIG-standin-2'
}

@test "a missing sensor gets a note, never a zero" {
	STANDIN_GPUS=nle run -0 --separate-stderr perfpipe power --duration 10ms
	contains "$stderr" "gpu0 is not measured: NVML gives neither"
	contains "$stderr" "gpu1 is not measured: NVML failed with error 15, GPU is lost"
	contains "$stderr" "CPU energy is not measured"
	same "$(totals <<<"$output" 2>/dev/null | cut -d ' ' -f 1)" gpu2
	PERFPIPE_NVML=$PWD/none run -3 --separate-stderr perfpipe power --strict
	contains "$stderr" "there is no sensor: NVML cannot be loaded"
	lacks "$output" counter
}

@test "a RAPL counter that cannot be read is named" {
	zone intel-rapl:0 package-0 0 && zone intel-rapl:1 package-1 ''
	run -0 perfpipe power --duration 1ms
	contains "$output" "only in part: cannot read $PWD/powercap/intel-rapl:1/energy_uj"
}

@test "a sensor that stops answering is a loss" {
	zone intel-rapl:0 package-0 0
	start_logger
	rm powercap/*/energy_uj
	stop_logger
	contains "$(<stderr)" "lost 1 power reading: package-0 did not answer"
}

@test "perfrec --power reads before and after even the shortest run, and across repeats" {
	need_perf
	export STANDIN_GPUS=e STANDIN_MILLIJOULES=$PWD/counter
	echo 1000 >counter
	# shellcheck disable=SC2016 # The command's own shell expands it.
	perfpipe run --power --repeat 3 -o out -- \
		sh -c 'echo $(($(cat counter) + 2500)) >next && mv next counter' >summary 2>&1
	same "$(totals out/power.pp)" "gpu0 7.500000"
	same "$(perfpipe fold --event energy out/profile.pp | total)" 7500000
	contains "$(<summary)" "7.5"
}

@test "--max-disk thins the older readings, and every joule is kept" {
	zone intel-rapl:0 package-0 0
	mkfifo ready
	STANDIN_GPUS=p perfpipe power -i 1ms -o power.pp --max-disk 8K --ready-fd 5 5>ready 3>&- &
	logger=$!
	read -r _ <ready
	for ((microjoules = 1000; microjoules <= 40000; microjoules += 1000)); do
		echo $microjoules >next && mv next powercap/intel-rapl:0/energy_uj
		sleep 0.02
	done
	stop_logger
	between "$(wc -c <power.pp)" 2000 8600
	same "$(totals --strict power.pp | grep package)" "package-0 0.040000"
	# A sensor with no counter keeps its steady watts, over the whole run.
	local seconds
	seconds=$(awk '$1 == "counter" { first = first ? first : $2; last = $2 } END { print last - first }' power.pp)
	between "$seconds" 0.8 60
	between "$(totals power.pp | awk -v seconds="$seconds" '$1 == "gpu0" { print $2 / seconds }')" 100.9 101.1
}

@test "a run that is too short to measure says so" {
	STANDIN_GPUS=e run -0 perfpipe power --duration 2ms
	contains "$output" "shorter than the power readings can resolve"
	contains "$output" --repeat
}

@test "the readings go on when perf fails" {
	STANDIN_GPUS=e PERFPIPE_PERF=/bin/false run -0 perfpipe perfrec --power -o out -- touch ran
	contains "$output" "lost CPU samples"
	[ -e ran ]
	between "$(grep -c $'gpu0\tenergy' out/power.pp)" 2 1000
}

@test "the command runs when there is no sensor, and the report says why it has no joules" {
	need_perf
	perfpipe perfrec --power -o out -- touch ran 2>stderr
	[ -e ran ]
	contains "$(<stderr)" "there is no sensor"
	contains "$(perfpipe report out 2>&1)" "there is no sensor"
}

@test "doctor lists the sensors" {
	zone intel-rapl:0 package-0 0
	STANDIN_GPUS=ee run perfpipe doctor
	contains "$output" "--power reads gpu0 gpu1"
	contains "$output" "--power reads package-0"
}
