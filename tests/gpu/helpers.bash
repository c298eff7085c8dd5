# shellcheck shell=bash
# What the tests on a real GPU share.
load ../cli/helpers
load ../cli/standin
export GPU_PROGRAMS=$BUILD/tests/gpu PROFILE=out/profile.pp

need_module() {
	python3 -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' "$1" ||
		skip "Python has no $1"
}

need_torch() {
	need_module torch
}

assert_nothing_lost() {
	same "$(grep ^lost out/profile.pp)" ""
}
