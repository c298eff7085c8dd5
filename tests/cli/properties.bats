#!/usr/bin/env bats
# What holds for every filter, on seeded random input. SEED=N tries other input.
load helpers

# random_stream SEED HOST: CPU samples, and GPU work that is shuffled and sometimes has no launch.
random_stream() {
	awk -v seed=$((${SEED:-0} * 100 + $1)) '
		function below(limit) { return int(rand() * limit) }
		function stack(text, depth) {
			for (text = "f" below(3); below(4); ) text = text ";f" below(6)
			return text
		}
		function put(line) { print rand() "\t" line }
		BEGIN {
			srand(seed)
			for (i = 1; i <= 400; i++) {
				pid = 10 + below(3)
				time = sprintf("%.6f", 100 + i / 1000)
				who = time " | " pid " | " pid
				put("sample | " who " | - | cpu-clock(ns) | 1 | " 1 + below(1e6) " | " stack() " | app")
				if (below(10)) put("launch | " who " | " i " | launch | " stack() " | app")
				for (n = below(3); n > 0; n--) {
					span = sprintf("%s | %.6f", time, time + (1 + below(900)) / 1e6)
					put("kernel | " span " | " pid " | " i " | 0 | 7 | - | - | - | - | k" below(4) " | g")
				}
			}
		}' | sort | cut -f 2 | stream "host=$2"
}

setup() {
	common_setup
	random_stream 1 ant >a.pp
	random_stream 2 bee >b.pp
	stream </dev/null >none.pp
	mkdir recording
}

filters=(expand select 'select --frame .' 'refine recording' 'correlate --quiet'
	'correlate --quiet --with-idle' 'merge-scale - none.pp' 'energy --keep')

# sum FIELD < EXPANDED: over the CPU's samples.
sum() {
	awk -F'\t' -v field="$1" '$1 == "sample" && $6 ~ /^cpu/ { sum += $field } END { printf "%.0f\n", sum }'
}

# Folded stacks with equal stacks added up.
add_up() {
	awk '{ weight = $NF; sub(/ [0-9]+$/, ""); sum[$0] += weight }
		END { for (stack in sum) printf "%s %.0f\n", stack, sum[stack] }' "$@" | sort
}

@test "no filter changes the CPU's weight" {
	for filter in "${filters[@]}"; do
		same "$filter: $(bash -c "perfpipe $filter" <a.pp | perfpipe expand | sum 8)" \
			"$filter: $(sum 8 <a.pp)"
	done
}

@test "every view shows all the weight" {
	weight=$(sum 8 <a.pp)
	same "$(perfpipe fold a.pp | total)" "$weight"
	same "$(perfpipe fold a.pp | perfpipe unfold --pid 1 | perfpipe fold | total)" "$weight"
	same "$(perfpipe top --tsv --limit 0 a.pp | cut -f 2 | total)" "$weight"
	same "$(perfpipe export --to speedscope a.pp | jq '[.profiles[].weights[]] | add')" "$weight"
}

@test "samples in equal samples out plus samples reported lost" {
	awk -v seed="${SEED:-0}" 'BEGIN { srand(seed) }
		/^sample/ && rand() < 0.1 { sub(/\t1\t[0-9]+\t/, "\t1\tjunk\t") } { print }' a.pp >damaged.pp
	for filter in "${filters[@]}"; do
		bash -c "perfpipe $filter" <damaged.pp | perfpipe expand >out.pp
		lost=$(awk -F'\t' '$1 == "lost" && $7 == "samples" { print $5 }' out.pp | total)
		between "$lost" 1 399
		same "$filter: $(($(sum 7 <out.pp) + lost))" "$filter: 400"
	done
}

@test "a selection and its inverse make up the whole" {
	for tests in '--pid 11' '--frame f4 --exclude f5' '--from 100.1 --to 100.3'; do
		read -ra options <<<"$tests"
		{ perfpipe select "${options[@]}" a.pp && perfpipe select -v "${options[@]}" a.pp; } |
			perfpipe fold | diff <(perfpipe fold a.pp) -
	done
}

@test "every kernel and each of its nanoseconds comes out of correlate" {
	perfpipe correlate --quiet a.pp >out.pp
	same "$(perfpipe fold --count --event gpu out.pp | total)" "$(grep -c ^kernel a.pp)"
	same "$(perfpipe fold --event gpu out.pp | total)" \
		"$(awk -F'\t' '$1 == "kernel" { printf "%.0f\n", ($3 - $2) * 1e9 }' a.pp | total)"
}

@test "two joined streams give the sum of each" {
	for filter in "${filters[@]}"; do
		through() {
			cat "$@" | bash -c "perfpipe $filter" | perfpipe fold --event all
		}
		through a.pp >a.folded
		through b.pp >b.folded
		same "$filter: $(through a.pp b.pp | add_up)" "$filter: $(add_up a.folded b.folded)"
	done
}

# cuts_give_prefixes FILE PRODUCER...: at seeded places. The unit tests and fuzzers cut at every byte.
cuts_give_prefixes() {
	samples() {
		{ perfpipe "${@:2}" "$1" 2>/dev/null || [ $? = 1 ]; } | perfpipe expand 2>/dev/null |
			awk -F'\t' '$1 ~ /^(sample|launch|kernel)$/ { print $1, $2, $3, $4 }'
	}
	samples "$@" >whole
	RANDOM=${SEED:-0}
	local size cut partial=0
	size=$(stat -c %s "$1")
	for _ in {1..25}; do
		cut=$(((RANDOM << 15 | RANDOM) % size))
		head -c $cut "$1" >"cut.${1##*.}"
		samples "cut.${1##*.}" "${@:2}" >part
		same "$cut: $(cat part)" "$cut: $(head -n "$(wc -l <part)" whole)"
		[ ! -s part ] || cmp -s part whole || partial=$((partial + 1))
	done
	[ $partial -gt 0 ]
}

@test "a cut perf.data or perf text gives a prefix of its samples" {
	need_perf
	perf_record --per-thread -e cpu-clock -F 4000 -T -g -o in.data -- "$PROGRAMS/split" 0.1
	cuts_give_prefixes in.data read --no-inline
	perfpipe perf script -i in.data >in.txt
	cuts_give_prefixes in.txt parse
}

@test "cut GPU records give a prefix of their launches and kernels" {
	files=("$DATA"/examples/gpu-out/gpu/*.ppgpu)
	cuts_give_prefixes "${files[0]}" cupti-dump
}
