#!/bin/bash
# The speed and memory of `cupti-dump | correlate | fold` on 10 million kernels. It needs no GPU.
# shellcheck source=helpers.bash
source "${BASH_SOURCE[0]%/*}/helpers.bash"

kernels=${KERNELS:-10000000}
mkdir -p gpu-pipeline
trap 'rm -r gpu-pipeline' EXIT
"$PROGRAMS/gpu_records" bulk "$kernels" >gpu-pipeline/4000.ppgpu

# stage NAME ARGUMENT...: the command for one stage, which leaves its peak memory in a file.
stage() {
	echo "command time -f %M -o gpu-pipeline/$1.kib perfpipe $*"
}

# pipeline CORRELATE-OPTION: leaves its rate in $rate and its memory in $mib.
pipeline() {
	measure "$(stage cupti-dump gpu-pipeline) | $(stage correlate "$1") |
		$(stage fold --count --event gpu) >gpu-pipeline/folded"
	[ "$(awk '!/unattributed/ { sum += $NF } END { printf "%.0f", sum }' gpu-pipeline/folded)" = "$kernels" ]
	rate=$(calc "$kernels / $WALL / 1e6")
	mib=$(calc "($(paste -sd+ <(cat gpu-pipeline/*.kib))) / 1024")
}

pipeline --quiet
figure "cupti-dump | correlate | fold, $kernels kernels" "$rate" million/s '>=' 2
figure "  peak memory of the three together" "$mib" MiB '<=' 256
pipeline --with-idle
figure "the same with correlate --with-idle" "$rate" million/s
figure "  peak memory of the three together" "$mib" MiB
