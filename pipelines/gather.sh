#!/usr/bin/env bash
# gather.sh RECORDING STEP... [STAGE:OPTION]...
#
# Joins the sources of one recording in one pass. `perfpipe gather` runs this with the steps that
# the recording has sources for, and learns from descriptor 3 which stages failed.
stages=${BASH_SOURCE[0]%/*} dir=$1 words=("${@:2}")

main() {
	samples perf | step sampler | step labels | step unsampled | step runtime | step waits |
		step gpu | step totals | step power | step stamps | step span
}

add_sampler() { join sampler-join "$dir"; }
add_labels() {
	# A bare perf.data has no directory with anything to say, and nor has this one.
	[ -d "$dir" ] || local dir=$stages
	if has dwarf; then
		join refine --dwarf <(samples dwarf) "$dir"
	elif has fp; then
		join refine --fp <(samples fp) "$dir"
	else
		join refine "$dir"
	fi
}
add_runtime() { join merge-scale - <(source_of unfold "$dir/runtime"); }
add_unsampled() { if has totals; then cat; else join balance "$dir"; fi; }
add_waits() { cat - <(source_of wait-dump "$dir/wait"); }
add_gpu() {
	if has launches; then
		join correlate --quiet --with-idle --no-launches - <(samples launches) "$dir/gpu"
	else
		join correlate --quiet --with-idle - "$dir/gpu"
	fi
}
add_totals() {
	# Unsampled time is what neither the totals nor the detail have.
	join compact --join "$dir" | if has unsampled; then step=unsampled join balance "$dir"; else cat; fi
}
add_power() { join energy --keep - "$dir/power.pp"; }
add_stamps() { join refine --stamp "$dir"; }
add_span() { join select; }

samples() { source_of gather --only "$1" -- "$dir"; }

has() {
	local word
	for word in "${words[@]}"; do [ "$word" != "$1" ] || return 0; done
	return 1
}
step() { if has "$1"; then step=$1 "add_$1"; else exec cat; fi; }
join() { stage join "$@"; }
source_of() { stage source "$@"; }

# stage ROLE NAME ARGUMENT...: bash's own message on a stage that was killed is dropped.
stage() {
	local word options=()
	for word in "${words[@]}"; do
		[[ $word != "$2":* ]] || options+=("${word#*:}")
	done
	{ "$stages/$2" "${options[@]}" "${@:3}" 2>&4 3>&- 4>&-; } 4>&2 2>/dev/null ||
		echo "${step:-samples} $1 $2 $?" >&3
}

main
