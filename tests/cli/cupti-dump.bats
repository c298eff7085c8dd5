#!/usr/bin/env bats
load helpers

setup() {
	common_setup
	mkdir -p out/gpu
	"$PROGRAMS/gpu_records" sampler >out/gpu/100.ppgpu
}

folded() {
	perfpipe cupti-dump "$@" | perfpipe correlate -q | perfpipe fold
}

# poke FILE OFFSET BYTES
poke() {
	printf %b "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "stacks are named, trimmed and labelled, and kernels demangled" {
	same "$(folded out/gpu)" "pt_autograd_0;[autograd backward];[libpython3.12.so.1.0];launch;cuLaunchKernel;at::scale<float>_[g] 400
python3;[libpython3.12.so.1.0];launch;cuLaunchKernel;at::scale<float>_[g] 500
python3;epoch;train.py:step;model.py:forward;aten::mm;launch;cuLaunchKernel;at::scale<float>_[g] 100
python3;train.py:replay;cuGraphLaunch;triton_poi_0_[g] 1200
python3;train.py:step;cuMemcpyHtoDAsync_v2;memcpy HtoD_[g] 200
python3;train.py:step;cuMemcpyHtoDAsync_v2;memset_[g] 300"
}

@test "--interpreter-frames shows the interpreter between the Python frames" {
	contains "$(folded --interpreter-frames out/gpu)" \
		"epoch;[libpython3.12.so.1.0];train.py:step;[libpython3.12.so.1.0];model.py:forward;aten::mm;launch"
}

@test "--dispatcher-frames shows PyTorch's dispatcher as it is" {
	[[ $(folded --dispatcher-frames out/gpu) == *"forward;at::_ops::mm::call;"*wrap_kernel_functor*";at::_ops::mm::redispatch;launch"* ]]
}

@test "a PyTorch run on an H200, in version 1 of the format, replays onto its Python lines" {
	perfpipe cupti-dump --strict "$DATA/formats/gpu-records-1.ppgpu" | perfpipe correlate --strict >out.pp 2>stderr
	contains "$(<stderr)" "kernels: 77 matched, 0 unmatched; copies and memsets: 20 matched, 0 unmatched"
	perfpipe fold --count out.pp >got
	# It ran four steps, and replayed a graph of two kernels three times.
	same "$(total '^python3;forward;.*train.py:step;train.py:load_batch;.*memcpy HtoD' <got)" 4
	same "$(total 'train.py:replay;.*cuGraphLaunch' <got)" 6
	same "$(total '^pt_autograd_0;.autograd backward.;' <got)" "$(total '^pt_autograd_0' <got)"
	between "$(total '^pt_autograd_0' <got)" 20 97
	[[ $(<got) != *@(libcupti|libperfpipe|python3.12)* ]]
}

@test "a stored file of version 2 keeps its backward stacks, captures, waits and memory" {
	perfpipe correlate -q "$DATA/formats/gpu-records-2.ppgpu" >out.pp
	perfpipe fold --count --event gpu out.pp >got
	same "$(total <got)" 36
	same "$(total 'autograd.py:model;.autograd backward.;SinBackward0;' <got)" 6
	same "$(total ';cuGraphLaunch;.captured.;.*;node_' <got)" 10
	same "$(perfpipe fold --count --event gpu-wait out.pp | total)" 4
	same "$(perfpipe fold --event gpu-memory out.pp | total)" 5500
	same "$(perfpipe fold --event gpu-oom out.pp | total)" 9000
}

@test "every field reaches the stream" {
	perfpipe cupti-dump --strict out/gpu >out.pp
	contains "$(<out.pp)" "host=node7"
	perfpipe expand out.pp | tr '\t' '|' >got
	contains "$(<got)" "launch|3.000000000|100|100|5|cuGraphLaunch|replay;cuGraphLaunch|python3|p,,,,,/srv/job/train.py,7"
	contains "$(<got)" "kernel|3.000002000|3.000002600|100|5|0|7|9|2|8,2,1|128,1,1|triton_poi_0"
	contains "$(<got)" "memcpy|2.000002000|2.000002200|100|2|0|7|-|-|4096|HtoD"
	contains "$(<got)" "range|1.000000000|3.000000000|100|100|epoch"
	contains "$(<got)" "label|100|gpu0.uuid|GPU-ab010203-0405-0607-0809-0a0b0c0d0e0f"
}

@test "it takes the recording, its gpu folder, files, compressed files or stdin" {
	"$PROGRAMS/gpu_records" sampler 200 >out/gpu/200.ppgpu
	folded out/gpu >expected
	same "$(total <expected)" 5400
	folded out | diff expected -
	folded out/gpu/*.ppgpu | diff expected -
	cat out/gpu/*.ppgpu | folded | diff expected -
	gzip out/gpu/200.ppgpu
	folded out/gpu | diff expected -
}

@test "--no-launches leaves only the work" {
	run -0 perfpipe cupti-dump --no-launches out/gpu
	lacks "$output" launch
	same "$(grep -c ^kernel <<<"$output")" 5
}

@test "the library's losses and notes, and zero timestamps, are reported" {
	WITH_LOSSES=1 "$PROGRAMS/gpu_records" sampler >out/gpu/100.ppgpu
	run -3 --separate-stderr perfpipe cupti-dump --strict out/gpu
	contains "$stderr" "lost 12 records of pid 100: CUPTI had no buffer"
	contains "$stderr" "lost 1 GPU record of pid 100"
	contains "$output" $'note\tcupti-dump\tPython 4.0 is not known'
	contains "$(perfpipe correlate <<<"$output" 2>&1)" "13 records dropped"
}

@test "a cut file keeps its whole records, and says that the process was killed" {
	truncate -s -20 out/gpu/100.ppgpu
	run -0 --separate-stderr folded out/gpu
	same "$(total <<<"$output")" 2100
	contains "$stderr" "lost 60 bytes"
	contains "$stderr" "was killed"
}

@test "both versions of the format give the same profile" {
	"$PROGRAMS/gpu_records" bulk-1 5000 | folded >expected
	same "$(total <expected)" 10000000
	"$PROGRAMS/gpu_records" bulk 5000 >run.ppgpu
	folded run.ppgpu | diff expected -
	perfpipe correlate -q run.ppgpu | perfpipe fold | diff expected -
}

@test "one wrong byte costs its pack, and gives no wrong record" {
	"$PROGRAMS/gpu_records" bulk 10000 >out/gpu/100.ppgpu
	perfpipe cupti-dump out/gpu | perfpipe expand | grep -E '^(launch|kernel)' | sort >whole
	poke out/gpu/100.ppgpu $(($(stat -c %s out/gpu/100.ppgpu) - 50000)) '\x7f'
	perfpipe cupti-dump out/gpu 2>stderr | perfpipe expand | grep -E '^(launch|kernel)' | sort >got
	contains "$(<stderr)" "cut or damaged"
	same "$(comm -13 whole got)" ""
	between "$(wc -l <got)" 16500 18000
}

@test "in version 1, the records after a damaged stretch are kept" {
	"$PROGRAMS/gpu_records" bulk-1 1000 >out/gpu/100.ppgpu
	poke out/gpu/100.ppgpu $(($(stat -c %s out/gpu/100.ppgpu) - 32000)) "$(printf '\\xff%.0s' {1..630})"
	run -0 --separate-stderr folded out/gpu
	contains "$stderr" "cut or damaged"
	between "$(total <<<"$output")" $((988 * 2000)) $((990 * 2000))
}

@test "a full disk is named" {
	poke out/gpu/100.ppgpu 20 '\x1c\0\0\0\x07'
	: >out/gpu/101.ppgpu
	run -0 --separate-stderr folded out/gpu
	contains "$stderr" "lost 7 GPU records of pid 100: they could not be written: No space left"
	contains "$stderr" "101.ppgpu is empty"
	same "$(total <<<"$output")" 2700
}

@test "a bad file is refused alone, and costs only itself in a folder" {
	stream </dev/null >out/gpu/1.ppgpu
	cp out/gpu/100.ppgpu out/gpu/2.ppgpu && poke out/gpu/2.ppgpu 8 '\x63'
	run -1 perfpipe cupti-dump out/gpu/1.ppgpu
	contains "$output" stream
	run -1 perfpipe cupti-dump out/gpu/2.ppgpu
	contains "$output" "version 99"
	run -1 perfpipe cupti-dump nowhere
	contains "$output" "nowhere: No such file"
	same "$(folded out/gpu | total)" 2700
}

@test "an empty folder says why there is nothing" {
	rm out/gpu/*
	run -0 perfpipe cupti-dump out/gpu
	contains "$output" "no recorded process used CUDA"
}
