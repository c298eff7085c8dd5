#!/usr/bin/env bats
load helpers
load views

@test "the tree has the user's code and the library call that it made, heaviest first" {
	same "$(pandas_job | perfpipe tree)" "\
CPU: 1.00 s in 1,000 samples
  TOTAL  TOTAL%  SELF%  FUNCTION
 890 ms   89.0%         etl.py:<module>
 690 ms   69.0%           etl.py:score
 500 ms   50.0%  50.0%      frame.py:apply
 190 ms   19.0%  19.0%      tile.py:cut
 200 ms   20.0%           etl.py:score_all
 200 ms   20.0%  20.0%      __init__.py:dumps
60.0 ms    6.0%   6.0%  [no own code]
50.0 ms    5.0%   5.0%  [unsampled]"
}

# rows OPTION...: the share, depth and name of each row of the pandas job's tree.
rows() {
	pandas_job | perfpipe tree --tsv "$@" | cut -f 3,5,6 | tr '\t\n' ' ,'
}

@test "--callers goes outwards, through the library call to the user's line" {
	same "$(rows --callers memcpy --lines)" \
		"19.000 0 memcpy,19.000 1 cut (tile.py:7),19.000 2 score (etl.py:14),19.000 3 <module> (etl.py:30),"
}

@test "--callees opens a library's function, a package, and the stacks with no own code" {
	same "$(rows --callees tile.py:cut)" "19.000 0 tile.py:cut,19.000 1 sort,19.000 2 memcpy,"
	same "$(rows --callers pandas -n 2)" "50.000 0 frame.py:apply,50.000 1 etl.py:score,"
	same "$(rows --callees '[no own code]')" "6.000 0 [no own code],6.000 1 Py_Initialize,"
}

@test "a whole name means that function alone, and anything else is a pattern" {
	same "$(rows --callees score -n 1) $(rows --callees 'score_.*' -n 1)" \
		"69.000 0 etl.py:score, 20.000 0 etl.py:score_all,"
	lacks "$(rows --callees score)" score_all
	run -1 perfpipe tree --callers absent "$TRAIN"
	contains "$output" "no stack has a function that matches 'absent'"
}

@test "--all-frames keeps every frame, and --min and --limit prune" {
	contains "$(rows --all-frames)" "95.000 0 _start,89.000 1 Py_RunMain,"
	same "$(rows --min 60)" "89.000 0 etl.py:<module>,69.000 1 etl.py:score,"
	contains "$(pandas_job | perfpipe tree -n 3)" "and 5 more"
}

@test "recursion is one row and counts once" {
	printf 'main;walk;walk;walk;leaf 3\nmain;walk 1\n' >in.folded
	same "$(perfpipe tree --tsv in.folded | cut -f 2,6 | xargs)" "4 main 4 walk 3 leaf"
	same "$(perfpipe tree --tsv --callers walk in.folded | cut -f 2,6 | xargs)" "4 walk 4 main"
}

@test "a GPU's tree ends in the kernel, and a wait's in its reason" {
	samples >in.pp <<-END
		1.0 10 gpu 5 step@/t.py:1;[autograd backward];mm@/usr/lib/libtorch.so;launch@/usr/lib/libtorch.so;gemm_[g]
		2.0 10 wait 5 step@/t.py:2;nanosleep@/lib/libc.so.6;[sleep]
	END
	same "$(perfpipe tree --tsv in.pp | cut -f 6 | tr '\n' ,)" "t.py:step,[autograd backward],mm,gemm,t.py:step,[sleep],"
}

@test "the deepest stack makes a tree of bounded width" {
	{ seq -f 'f%g;' 60000 | tr -d '\n' && echo 'leaf 1'; } | perfpipe tree -n 0 >got
	same "$(tail -n 1 got | squeezed)" "1 100.0% 100.0% 60000: leaf"
	between "$(wc -L <got)" 60 100
}

@test "names in a tree cannot steer the terminal" {
	odd_names | perfpipe tree --lines --callers script >got 2>&1
	is_plain_text got
	contains "$(cat got)" '\x1b[2J'
}

@test "a chain of a library's calls keeps its ends, and of its callers the nearest" {
	samples >in.pp <<<"1.0 10 cpu-clock 5 $(seq -s ';' -f 'f%g@/usr/lib/libx.so' 12)"
	same "$(perfpipe tree --tsv in.pp | cut -f 6 | xargs)" "f1 f12"
	same "$(perfpipe tree --tsv --callers f12 in.pp | cut -f 6 | xargs)" "f12 f11 f10 f9 f8 f7 f6"
}
