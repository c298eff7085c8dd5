#!/usr/bin/env bats
load helpers
load views
load browser

JOB=$DATA/page/job.pp

pprof() {
	go tool pprof "$@" 2>pprof.log | squeezed
}

need_speedscope() {
	use_chromium
	node -e 'require.resolve("speedscope/package.json")' 2>/dev/null || skip "speedscope is not installed"
}

# slices [CATEGORY] < TRACE: "ROW: NAME START +LENGTH", in milliseconds.
slices() {
	jq -r --arg category "${1:-}" '.traceEvents
		| (map(select(.name == "thread_name") | {key: "\(.tid)", value: .args.name}) | from_entries) as $rows
		| .[] | select(.ph == "X" and (.cat | test($category)))
		| "\($rows["\(.tid)"]): \(.name) \(.ts / 1000) +\(.dur / 1000)"'
}

# arrows < TRACE: the slices that each flow starts and ends in.
arrows() {
	jq -r '.traceEvents | map(select(.ph == "X")) as $slices
		| map(select(.ph == "s" or .ph == "f")) | group_by(.id)[]
		| map(. as $flow | $slices | map(select(.tid == $flow.tid and .ts == $flow.ts)) | last
			| "\(.name) \(.ts / 1000)") | join(" to ")'
}

# The format allows the slices of a thread to nest, and not to overlap otherwise.
overlaps() {
	jq '[.traceEvents | map(select(.ph == "X") | {tid, from: (.ts * 1000 | round), to: ((.ts + .dur) * 1000 | round)})
		| group_by(.tid)[] | .[] as $a | .[] | select($a.from < .from and .from < $a.to and $a.to < .to)] | length'
}

@test "pprof reads the weights, units and source lines" {
	need go
	perfpipe export --to pprof "$TRAIN" >out.pb.gz
	gzip -t out.pb.gz
	same "$(pprof -top -lines out.pb.gz | sed -n '/^Type/p; /^Duration/p; /check_shapes/p; /train.py:22/p')" "\
Type: cpu
Duration: 120ms, Total samples = 100ms (83.33%)
60ms 60.00% 60.00% 60ms 60.00% check_shapes shapes.h:3 (inline)
0 0% 100% 20ms 20.00% train.py:step /opt/demo/train.py:22"
	contains "$(pprof -top -sample_index=gpu out.pb.gz)" "48ms 96.00% 96.00% 48ms 96.00% void gemm<float, 128>"
	contains "$(pprof -raw out.pb.gz)" \
		"samples/count cpu/nanoseconds[dflt] gpu-calls/count gpu/nanoseconds gpu-idle/nanoseconds energy/microjoules"
}

@test "pprof has waiting, wall time and memory in their units" {
	need go
	perfpipe export --to pprof "$JOB" >out.pb.gz
	contains "$(pprof -raw out.pb.gz)" "gpu-idle/nanoseconds wait/nanoseconds gpu-wait-calls/count \
gpu-wait/nanoseconds gpu-memory/bytes gpu-alloc/bytes energy/microjoules"
	contains "$(pprof -top -sample_index=wait out.pb.gz)" "3s 27.27% 100% 3s 27.27% [sleep]"
	contains "$(pprof -top -sample_index=gpu-memory out.pb.gz)" "3MB 100% 100% 3MB 100% at::mm"
	perfpipe export --to pprof --event wall "$JOB" >wall.pb.gz
	contains "$(pprof -raw wall.pb.gz)" "wall/nanoseconds[dflt]"
	contains "$(pprof -top wall.pb.gz)" "4s 26.67% job.py:load"
}

@test "speedscope gets nanoseconds and bytes as such" {
	units() { perfpipe export --to speedscope "$@" "$JOB" | jq -r '.profiles[] | "\(.endValue) \(.unit)"'; }
	same "$(units -e wait -e gpu-memory -e energy)" $'11000000000 nanoseconds\n3145728 bytes\n15000000 none'
	same "$(units -e wall)" "15000000000 nanoseconds"
}

@test "pprof has one sample for a stack, however often it ran" {
	need go
	seq 500 | sed 's/.*/sample | &.0 | 5 | 5 | - | cpu-clock(ns) | 1 | 1000 | main | app/' | stream |
		perfpipe export --to pprof >out.pb.gz
	same "$(pprof -raw out.pb.gz | grep -E '^[0-9]+ [0-9]+:')" "500 500000: 1 "
}

@test "pprof selects by label, rank 0 and device 0 included" {
	need go
	sed 's/rank=0/rank=1/; s/node7/node8/' "$TRAIN" | perfpipe export --to pprof -o out.pb.gz "$TRAIN" -
	local focus expected
	while read -r focus expected; do
		contains "$(pprof -top -sample_index=gpu -tagfocus="$focus" out.pb.gz)" "accounting for $expected"
	done <<-EOF
		rank=0 50ms
		host=node8 50ms
		device=0 100ms
		stream=9 4ms
		container=trainer 100ms
		comm=python 100ms
	EOF
}

@test "pprof reads folded stacks, an empty profile, and losses" {
	need go
	printf 'main;a 3\nmain;b 1\n' | perfpipe export --to pprof >folded.pb.gz
	contains "$(pprof -top folded.pb.gz)" "3 75.00% 75.00% 3 75.00% a"
	echo "lost | - | - | perf | 4 | the buffer was full | samples" | stream | perfpipe export --to pprof >empty.pb.gz
	same "$(pprof -comments empty.pb.gz)" "lost 4 samples: the buffer was full"
}

@test "speedscope reads each event" {
	need_speedscope
	perfpipe export --to speedscope "$TRAIN" >out.json
	node "$ROOT/tests/browser/speedscope.js" out.json 4 >seen
	for line in "80.00ms (80%) 0.00ns (<0.01%) train.py:step" "48.00ms (96%) 48.00ms (96%) void gemm<float, 128>" \
		"GPU idle (3/4)" "Energy (uJ) (4/4)"; do
		contains "$(cat seen)" "$line"
	done
}

@test "speedscope reads the trace too" {
	need_speedscope
	perfpipe export --to trace "$TRAIN" >out.json
	node "$ROOT/tests/browser/speedscope.js" out.json 4 >seen
	grep -E 'GPU 0 stream 7 .* 48.00ms \([0-9]+%\) void gemm<float, 128>' seen
	grep -E ' 60.00ms \([0-9]+%\) check_shapes' seen
}

@test "a trace joins a thread's samples into calls, and shows when it slept" {
	perfpipe export --to trace "$TRAIN" >out.json
	same "$(slices cpu <out.json | grep -E 'main|step|loop')" "\
python: train.py:main 100000 +70
python: train.py:step 100020 +50
python: train.py:main 100100 +30
python: train.py:step 100100 +30
python: compiled_loop 100110 +20"
	same "$(overlaps <out.json)" 0
}

@test "a trace shows a wait for as long as it lasted, inside the calls that ran around it" {
	stream >in.pp <<-EOF
		sample | 1.000 | 5 | 5 | - | cpu-clock(ns) | 1 | 10000000 | main;work | app
		sample | 1.010 | 5 | 5 | - | cpu-clock(ns) | 1 | 10000000 | main;fetch | app
		sample | 1.113 | 5 | 5 | - | cpu-clock(ns) | 1 | 10000000 | main;work | app
		sample | 1.115 | 5 | 5 | - | wait(ns) | 1 | 100000000 | main;fetch;[sleep] | app
		sample | 1.200 | 5 | 5 | - | wait(ns) | 1 | 50000000 | main;[lock] | app
		sample | 1.210 | 5 | 5 | - | cpu-clock(ns) | 1 | 10000000 | main | app
	EOF
	perfpipe export --to trace in.pp >out.json
	same "$(slices wait <out.json)" $'app: [sleep] 1015 +100\napp: main 1150 +50\napp: [lock] 1150 +50'
	same "$(slices cpu <out.json | head -4)" \
		$'app: main 1000 +123\napp: work 1000 +10\napp: fetch 1010 +105\napp: work 1115 +8'
	same "$(overlaps <out.json)" 0
	perfpipe export --to trace --event wall in.pp | cmp - out.json
	same "$(perfpipe export --to trace --event wait in.pp | slices cpu)" ""
}

@test "a trace has rows for GPU waits and memory, and for idle time if it is asked for" {
	perfpipe export --to trace "$JOB" >out.json 2>said
	same "$(slices '^gpu-' <out.json)" "\
gpu-wait of python 10: job.py:step 107000 +500
gpu-memory of python 10: at::mm 104000 +0
gpu-alloc of python 10: at::mm 104000 +0"
	same "$(jq -c '.traceEvents[] | select(.cat == "gpu-memory") | .args' out.json)" \
		'{"caller":"linear.py:forward","line":5,"bytes":3145728}'
	contains "$(<said)" "100 ms of cpu-clock that no sample saw has no time"
	same "$(perfpipe export --to trace -e gpu-idle "$JOB" | slices)" "gpu-idle of python 10: job.py:load 100000 +4000"
}

@test "a trace does not draw a minute's total as one kernel" {
	echo "sample | 61.0 | 5 | 5 | - | gpu(ns) | 900 | 30000000000 | main;gemm | app | 0 | 7" |
		stream $'grain=60\tuntil=120' >in.pp
	run -3 perfpipe export --to trace --strict -o out.json in.pp
	contains "$output" "lost 900 samples: --max-disk kept only their totals"
	same "$(slices <out.json)" ""
}

@test "a trace has GPU streams, arrows, ranges and counters" {
	perfpipe export --to trace "$TRAIN" >out.json
	same "$(slices 'kernel|memory|nvtx' <out.json)" "\
GPU 0 stream 9: memcpy HtoD 100019 +2
GPU 0 stream 7: void gemm<float, 128> 100025 +20
GPU 0 stream 7: void gemm<float, 128> 100045 +28
NVTX of python 4102: epoch 100000 +130
NVTX of python 4102: forward 100020 +50"
	same "$(arrows <out.json)" "\
launch 100018 to memcpy HtoD 100019
launch 100024 to void gemm<float, 128> 100025
launch 100031 to void gemm<float, 128> 100045"
	same "$(jq -c '.traceEvents[] | select(.ph == "C") | [.name, .args]' out.json)" \
		$'["gpu0 power",{"W":80}]\n["gpu0 power",{"W":312.5}]'
}

@test "a trace joins launches to kernels itself, and what overlaps takes another row" {
	stream <<-EOF | perfpipe export --to trace >out.json
		kernel | 1.002 | 1.006 | 5 | 8 | 0 | 7 | 1 | 1 | - | - | left
		kernel | 1.003 | 1.007 | 5 | 8 | 0 | 7 | 1 | 2 | - | - | right
		launch | 1.001 | 5 | 6 | 8 | cuGraphLaunch | main;replay | app
		kernel | 1.008 | 1.009 | 5 | 99 | 0 | 7 | - | - | - | - | orphan
		range | 1.000 | 1.005 | 5 | 6 | first
		range | 1.004 | 1.008 | 5 | 6 | second
	EOF
	same "$(slices 'kernel|nvtx' <out.json | sort)" "\
GPU 0 stream 7, lane 2: right 1003 +4
GPU 0 stream 7: left 1002 +4
GPU 0 stream 7: orphan 1008 +1
NVTX of app 6, lane 2: second 1004 +4
NVTX of app 6: first 1000 +5"
	same "$(arrows <out.json)" $'launch 1001 to left 1002\nlaunch 1001 to right 1003'
	same "$(slices launch <out.json | wc -l) $(overlaps <out.json)" "1 0"
}

@test "a trace sets hosts on one clock and keeps their processes apart" {
	{
		echo "sample | 10.0 | 5 | 5 | - | cpu-clock(ns) | 1 | 1000000 | first | app" | stream $'host=a\trealtime_offset=1000'
		echo "sample | 900.5 | 5 | 5 | - | cpu-clock(ns) | 1 | 1000000 | second | app" | stream $'host=b\trealtime_offset=110'
	} | perfpipe export --to trace >out.json
	same "$(slices <out.json)" $'app: first 10000 +1\napp 5: second 10500 +1'
	same "$(jq -r '.traceEvents[] | select(.name == "process_name") | "\(.pid) \(.args.name)"' out.json)" \
		$'5 app on a\n4194304 app 5 on b'
}

@test "a trace keeps the nanoseconds of Unix times, and gives cycles a length" {
	printf 'sample | 1700000000.00%s000001 | 5 | 5 | - | cycles(count) | 1 | 12345 | main | app\n' 0 2 4 |
		stream clock=realtime | perfpipe export --to trace >out.json
	same "$(slices <out.json) $(jq -r .otherData.zero_ns out.json)" "app: main 0 +6 1700000000000000001"
}

@test "samples with no time are reported as lost from a trace" {
	echo 'main;a 3' >in.folded
	run -3 perfpipe export --to trace --strict -o out.json in.folded
	contains "$output" "lost 3 samples: they have no time"
	same "$(jq -c '[(.traceEvents | length), (.otherData.lost | length)]' out.json)" "[0,1]"
}

@test "a .col file is as gProfiler writes it" {
	perfpipe export --to gprofiler "$TRAIN" >out.col
	same "$(sed -n '1s/^# //p' out.col | jq -c '[.containers, .profiling_mode, .metadata.start_time]')" \
		'[["trainer"],"cpu","2023-11-14T22:15:00"]'
	same "$(sed -n 2p out.col)" \
		"0;trainer;python;main (/opt/demo/train.py:40)_[p];load (/opt/demo/data.py:9)_[p];vfs_read_[k] 2"
	same "$(perfpipe top --tsv out.col | cut -f 2,9 | sed -n 1,3p)" \
		$'60000000\tcheck_shapes\n20000000\tcompiled_loop\n20000000\tvfs_read'
}

@test "a .col file's counts follow the weights where samples differ" {
	stream <<-EOF | perfpipe export --to gprofiler | sed 1d >got
		sample | - | - | - | - | cpu-clock(ns) | 90 | 10000000 | early | app
		sample | - | - | - | - | cpu-clock(ns) | 10 | 90000000 | late | app
	EOF
	same "$(cat got)" $'0;;app;early 10\n0;;app;late 90'
}

@test "a .col file keeps the time of a few waits, and bytes as they are" {
	perfpipe export --to gprofiler --event wall "$JOB" >out.col
	same "$(perfpipe top --tsv out.col | cut -f 2,9 | sed -n 1,2p)" $'8000000000\t[lock]\n3000000000\t[sleep]'
	perfpipe export --to gprofiler --event gpu-memory "$JOB" >out.col
	same "$(sed -n '1s/^# //p' out.col | jq -r .metadata.unit) $(sed 1d out.col | total)" "bytes 3145728"
}

@test "names stay text in every format" {
	odd_names >odd.pp
	for format in trace speedscope; do
		perfpipe export --to $format odd.pp >out.json
		iconv -f utf-8 -t utf-8 out.json >/dev/null
		contains "$(jq -r '.. | .name? // empty' out.json | tr -d '\0')" '</script><img src=x onerror=alert(1)>"&amp]]><!--\ '
	done
	perfpipe export --to gprofiler odd.pp >out.col
	same "$(sed -n '1s/^# //p' out.col | jq '.containers | length') $(awk -F';' 'NR > 1 { print NF }' out.col)" "1 5"
}

@test "names cannot steer the terminal through pprof" {
	need go
	odd_names | perfpipe export --to pprof >odd.pb.gz
	pprof -raw odd.pb.gz >got
	contains "$(cat got)" '\x1b[2J'
	is_plain_text got
}

@test "export needs a format" {
	run -2 perfpipe export "$TRAIN"
	contains "$output" "--to"
}
