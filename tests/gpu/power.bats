#!/usr/bin/env bats
load helpers

# joules_in PHASE: all the GPU's energy in that phase's five seconds, idle included.
joules_in() {
	local from to
	read -r _ from to < <(grep "^$1" printed)
	perfpipe select --event energy --from "$from" --to "$to" out/profile.pp | perfpipe fold |
		awk '/_\[g\] |gpu0 idle/ { sum += $NF } END { print sum / 1e6 }'
}

@test "the total is NVML's own within 2%, and a busy phase takes far more than a quiet one" {
	need_torch
	python3 "$BATS_TEST_DIRNAME/nvml_joules.py" perfpipe perfrec --power -o out -- \
		python3 "$BATS_TEST_DIRNAME/phases.py" >printed
	perfpipe report out
	theirs=$(awk '$1 == "nvml" { print $2 }' printed)
	ours=$(perfpipe energy --total out/power.pp | awk '$1 == "gpu0" { print $2 }')
	busy=$(joules_in matmul_phase) quiet=$(joules_in quiet_phase)
	echo "# NVML $theirs J, perfpipe $ours J; matmul phase $busy J, quiet phase $quiet J" >&3
	between "$(awk "BEGIN { print $ours / $theirs }")" 0.98 1.02
	between "$(awk "BEGIN { print $busy / $quiet }")" 2 100

	perfpipe fold --event energy out/profile.pp >got
	same "$(total <got)" "$(perfpipe energy --total out/power.pp | tr -d . | total)"
	between "$(total phases.py:matmul_phase <got)" "$(awk "BEGIN { print $busy * 0.9e6 }")" 1e12
}

# power.draw is a mean over the last second, so while the power changes it lags the energy counter.
# The log is therefore held against NVML's power over the same span, and not against the counter.
@test "a log that the real nvidia-smi wrote gives the power that the sensor did at that time" {
	need nvidia-smi
	mkfifo ready
	perfpipe power --interval 50ms --ready-fd 4 >live.pp 4>ready &
	read -r <ready
	timeout -s INT 3 nvidia-smi --query-gpu=timestamp,name,index,uuid,power.draw,utilization.gpu \
		--format=csv -lms 100 -f smi.csv || true
	kill $!
	wait $!
	perfpipe power --from-log --strict smi.csv >logged.pp
	same "$(grep ^label logged.pp)" "$(grep ^label live.pp)"

	logged=$(perfpipe energy logged.pp | awk '$3 == "gpu0" && $4 == "mean-power" { print $5 }')
	live=$(awk '
		sub(/.*realtime_offset=/, "") { offset = $1 }
		$3 != "gpu0" || $4 != "power" { next }
		FILENAME == "logged.pp" { if (!from) from = $2; to = $2; next }
		$2 + offset >= from && $2 + offset <= to { sum += $5; count++ }
		END { print sum / count }' logged.pp live.pp)
	echo "# live $live W, logged $logged W" >&3
	between "$(awk "BEGIN { print $live / $logged }")" 0.95 1.05
}
