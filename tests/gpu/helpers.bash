# shellcheck shell=bash
# What the tests on a real GPU share.
load ../cli/helpers
export GPU_PROGRAMS=$BUILD/tests/gpu

need_torch() {
	python3 -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))' ||
		skip "PyTorch is not installed"
}
