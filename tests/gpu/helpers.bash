# shellcheck shell=bash
# What the tests on a real GPU share.
load ../cli/helpers
export GPU_PROGRAMS=$BUILD/tests/gpu

need_module() {
	python3 -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' "$1" ||
		skip "Python has no $1"
}

need_torch() {
	need_module torch
}

# count REGEX EXPECTED: of the folded stacks in got.
count() {
	same "$1: $(total "$1" <got)" "$1: $2"
}

assert_nothing_lost() {
	same "$(grep ^lost out/profile.pp)" ""
}
