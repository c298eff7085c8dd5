#!/bin/bash
# The speed and memory of raw GPU records to folded stacks. It needs no GPU.
# KERNELS sets the size. BASELINE is the `perfpipe` of release 0.1.0, to compare with.
# shellcheck source=helpers.bash
source "${BASH_SOURCE[0]%/*}/helpers.bash"

kernels=${KERNELS:-10000000}
mkdir -p gpu-pipeline/gpu
trap 'rm -r gpu-pipeline' EXIT
"$PROGRAMS/gpu_records" bulk "$kernels" >gpu-pipeline/gpu/4000.ppgpu

# stage NAME ARGUMENT...: the command for one stage, which leaves its peak memory in a file.
stage() {
	echo "command time -f %M -o gpu-pipeline/$1.kib ${perfpipe:-perfpipe} $*"
}

# pipeline WHAT COMMAND: adds fold to the command, and leaves the rate in $rate.
pipeline() {
	rm -f gpu-pipeline/*.kib
	measure "$2 | $(stage fold --count --event gpu) >gpu-pipeline/folded"
	[ "$(awk '!/unattributed/ { sum += $NF } END { printf "%.0f", sum }' gpu-pipeline/folded)" = "$kernels" ]
	rate=$(calc "$kernels / $WALL / 1e6")
	figure "$1" "$rate" million/s
	figure "  peak memory of its stages together" \
		"$(calc "($(paste -sd+ <(cat gpu-pipeline/*.kib))) / 1024")" MiB '<=' 256
}

pipeline "correlate --with-idle gpu | fold, $kernels kernels" "$(stage correlate -q --with-idle gpu-pipeline/gpu)"
pipeline "cupti-dump | correlate | fold" "$(stage cupti-dump gpu-pipeline/gpu) | $(stage correlate -q)"
pipeline "correlate gpu | fold" "$(stage correlate -q gpu-pipeline/gpu)"
pipeline "correlate --sum gpu | fold" "$(stage correlate -q --sum gpu-pipeline/gpu)"
[ -n "${BASELINE:-}" ] || exit 0

ours=$rate perfpipe=$BASELINE
"$PROGRAMS/gpu_records" bulk-1 "$kernels" >gpu-pipeline/gpu/4000.ppgpu
pipeline "release 0.1.0: cupti-dump | correlate | fold" "$(stage cupti-dump gpu-pipeline/gpu) | $(stage correlate -q)"
figure "Raw records to folded stacks, against that release" "$(calc "$ours / $rate")" times '>=' 3
