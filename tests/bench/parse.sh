#!/bin/bash
# parse | fold beside inferno-collapse-perf and stackcollapse-perf.pl, if they are on PATH.
# BASELINE is the `perfpipe` of release 0.1.0, to compare with.
# shellcheck source=tests/bench/helpers.bash
. "$(dirname "$0")/helpers.bash"

recording fp
if [ ! -e fp.txt ]; then
	perfpipe perf script -i fp.data --no-inline >fp.draft
	mv fp.draft fp.txt
fi
figure "perf script text" "$(calc "$(stat -L -c %s fp.txt) / 1e6")" MB

# Both stages are in memory at once, so their peaks are added.
RUNS=1 measure 'perfpipe parse fp.txt >fp.pp'
peak=$PEAK
RUNS=1 measure 'perfpipe fold fp.pp'
peak=$(calc "$peak + $PEAK")
rm fp.pp
figure "parse | fold: memory of both" "$peak" MiB

measure 'perfpipe parse fp.txt | perfpipe fold'
from_file=$WALL
figure "parse | fold" "$from_file" s
measure 'cat fp.txt | perfpipe parse | perfpipe fold'
from_pipe=$WALL
figure "parse | fold, from a pipe" "$from_pipe" s

against_release 'parse fp.txt'

if command -v inferno-collapse-perf >/dev/null; then
	measure 'inferno-collapse-perf fp.txt'
	figure "  speed against inferno ($WALL s)" "$(calc "$WALL / $from_file")" times '>=' 4
	figure "  memory against inferno ($PEAK MiB)" "$(calc "$peak / $PEAK")" times '<=' 1
	measure 'cat fp.txt | inferno-collapse-perf'
	figure "  speed against inferno, from a pipe ($WALL s)" "$(calc "$WALL / $from_pipe")" times
else
	echo "inferno-collapse-perf is not on PATH"
fi

if command -v stackcollapse-perf.pl >/dev/null; then
	RUNS=1 measure 'stackcollapse-perf.pl fp.txt'
	figure "  speed against stackcollapse-perf.pl ($WALL s)" "$(calc "$WALL / $from_file")" times '>=' 45
else
	echo "stackcollapse-perf.pl is not on PATH"
fi

RUNS=1 measure 'perfpipe parse fp.txt | perfpipe fold'
once=$PEAK
RUNS=1 measure 'for _ in {1..10}; do cat fp.txt; done | perfpipe parse | perfpipe fold'
figure "ten times the text: time" "$(calc "$WALL / $from_pipe")" times '<=' 11
figure "ten times the text: memory" "$(calc "$PEAK / $once")" times '<=' 1.1
