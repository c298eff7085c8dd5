# Profiling rules for your Makefile: `include perfpipe.mk`. They are safe under -j, redo only what
# changed, and leave no half-written file.
#
#   make x.pp x.folded x.html x.pb.gz   from x.data; from x.pp for the last three
#   make profile-app                    builds app and records it in profiles/app/
#   make baseline-app                   keeps that profile as baselines/app.pp
#   make gate-app                       fails if a function has grown since the baseline
#
# The command is $(PROGRAM_DIR)/app $(PROFILE_ARGS). For another, set PROFILE_COMMAND_app.

PERFPIPE ?= perfpipe
PROGRAM_DIR ?= .
PROFILE_DIR ?= profiles
PROFILE_FLAGS ?=
BASELINE_DIR ?= baselines
# The percentage for `perfpipe diff --fail-above`.
GATE_PERCENT ?= 5

# $(call perfpipe-to-target,COMMAND): its output becomes the target only if it succeeds.
perfpipe-to-target = draft=$$(mktemp "$@.XXXXXX") && trap 'rm -f "$$draft"' EXIT && \
	trap 'exit 1' HUP INT TERM && $(1) >"$$draft" && mv "$$draft" "$@"

# What follows `perfpipe run` for the target $*, and that as one word for the shell.
perfpipe-run = $(PROFILE_FLAGS) -- $(or $(PROFILE_COMMAND_$*),$(PROGRAM_DIR)/$* $(PROFILE_ARGS))
perfpipe-run-quoted = '$(subst ','\'',$(perfpipe-run))'

.PHONY: .perfpipe-always
.PRECIOUS: %.pp $(PROFILE_DIR)/%.command $(PROFILE_DIR)/%/profile.pp

%.pp: %.data
	$(call perfpipe-to-target,$(PERFPIPE) gather "$<")

%.folded: %.pp
	$(call perfpipe-to-target,$(PERFPIPE) fold "$<")

%.html: %.pp
	$(call perfpipe-to-target,$(PERFPIPE) flame "$<")

%.pb.gz: %.pp
	$(call perfpipe-to-target,$(PERFPIPE) export --to pprof "$<")

# This file changes when the command does, so that other arguments make another run.
$(PROFILE_DIR)/%.command: .perfpipe-always
	@mkdir -p "$(@D)"
	@printf '%s\n' $(perfpipe-run-quoted) | cmp -s - "$@" || printf '%s\n' $(perfpipe-run-quoted) >"$@"

# A run that fails is still reported, for a look at it, but its profile is not taken as up to date.
$(PROFILE_DIR)/%/profile.pp: $(PROGRAM_DIR)/% $(PROFILE_DIR)/%.command
	$(PERFPIPE) run --force -o "$(@D)" $(perfpipe-run) || { rm -f "$@"; exit 1; }

profile-%: $(PROFILE_DIR)/%/profile.pp
	@echo "The flame graph is $(<D)/flame.html"

baseline-%: $(PROFILE_DIR)/%/profile.pp
	@mkdir -p "$(BASELINE_DIR)"
	cp "$<" "$(BASELINE_DIR)/.$*.pp" && mv "$(BASELINE_DIR)/.$*.pp" "$(BASELINE_DIR)/$*.pp"

gate-%: $(PROFILE_DIR)/%/profile.pp
	@test -e "$(BASELINE_DIR)/$*.pp" || { echo "No baseline: make baseline-$*" >&2; exit 1; }
	$(PERFPIPE) diff --fail-above $(GATE_PERCENT) "$(BASELINE_DIR)/$*.pp" "$<"
