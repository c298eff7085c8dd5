# shellcheck shell=bash
# What the tests of flame, top, diff and export share.
export TRAIN=$DATA/views/train.pp

# A stream with markup, quotes, terminal controls and bytes that are not UTF-8 wherever text goes.
odd_names() {
	local name='</script><img src=x onerror=alert(1)>"&amp]]><!--\\ \x1b[2J\xff\xc2\x9b\xef\xbf\xbf\x00\n\té'
	stream "host=$name"$'\t'"rank=$name" <<-EOF
		event | 1 | $name | $name
		event | 2 | gpu | ns
		dso | 1 | $name
		frame | 1 | - | - | - | $name
		frame | 2 | g | 1 | 10 | $name | - | $name | 3
		stack | 1 | 1,2
		label | 1 | container | $name
		sample | 1.0 | 1 | 1 | - | 1 | 1 | 5 | 1 | $name
		sample | 1.0 | 1 | 1 | - | 2 | 1 | 5 | 1 | $name | 0 | 7 | 0.9
		range | 1.0 | 2.0 | 1 | 1 | $name
		counter | 1.0 | $name | $name | 1 | $name
		lost | - | - | $name | 3 | $name | $name
		note | $name | $name
	EOF
}

# is_plain_text FILE: it is UTF-8 with no control characters but tabs and newlines.
is_plain_text() {
	iconv -f utf-8 -t utf-8 "$1" >/dev/null && ! grep -aP '[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' "$1"
}

# squeezed < TABLE: with single spaces.
squeezed() {
	sed -E 's/^ +//; s/ +/ /g'
}

# samples [HEADER] < LINES: a stream with a sample for each line "TIME TID EVENT MS FRAME;FRAME...".
# A frame is NAME, "[marker]", "NAME_[g]", "NAME@BINARY", "NAME@BINARY@FILE:LINE" or, in Python,
# "NAME@FILE.py:LINE". The pid is the tid without its last digit. Other lines pass as records.
# shellcheck disable=SC2120 # The tests pass a header.
samples() {
	awk -v OFS=' | ' '
	function detail(frame,   parts, count, place) {
		count = split(frame, parts, "@")
		name = parts[1]
		if (sub(/_\[g\]$/, "", name)) return "g"
		if (count == 1) return name ~ /^\[/ ? "m" : ""
		split(parts[count], place, ":")
		if (count == 2 && place[2] == "") return "," parts[2]
		return (count == 2 ? "p," : "," parts[2]) ",,,," place[1] "," place[2]
	}
	$1 !~ /^[-0-9]/ { print; next }
	{
		stack = $0
		sub(/^[^ ]+ [^ ]+ [^ ]+ [^ ]+ /, "", stack)
		depth = split(stack, frames, ";")
		names = details = ""
		for (i = 1; i <= depth; i++) {
			details = details (i > 1 ? ";" : "") detail(frames[i])
			names = names (i > 1 ? ";" : "") name
		}
		is_bytes = $3 ~ /^gpu-(memory|alloc|oom)/
		print "sample", $1, int($2 / 10) * 10, $2, "-", $3 (is_bytes ? "(bytes)" : "(ns)"),
			$3 == "cpu-clock" ? $4 : 1, sprintf("%.0f", $4 * (is_bytes ? 2 ^ 20 : 1e6)), names,
			"app", "-", "-", "-", "-", details
	}' | stream "${1:-}"
}

# A pandas job, as the stacks of a real one are laid out.
pandas_job() {
	local start='_start@/usr/bin/python3.11;Py_RunMain@/usr/bin/python3.11;<module>@/srv/etl.py:30'
	local pandas=/usr/lib/python3/dist-packages/pandas eval=_PyEval_EvalFrameDefault@/usr/bin/python3.11
	samples <<-END
		1.0 10 cpu-clock 500 $start;score@/srv/etl.py:15;apply@$pandas/frame.py:9;inner@$pandas/apply.py:4;$eval
		2.0 10 cpu-clock 190 $start;score@/srv/etl.py:14;cut@$pandas/tile.py:7;sort@/usr/lib/python3/dist-packages/numpy/_sort.so;memcpy@/lib/libc.so.6
		3.0 10 cpu-clock 200 $start;score_all@/srv/etl.py:21;dumps@/usr/lib/python3.11/json/__init__.py:3;$eval
		4.0 10 cpu-clock 60 _start@/usr/bin/python3.11;Py_Initialize@/usr/bin/python3.11
		- 10 cpu-clock 50 [unsampled]
	END
}
