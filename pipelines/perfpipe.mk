# Profiling rules for your Makefile: `include perfpipe.mk`. They are safe under -j, redo only what
# changed, and leave no half-written file.
#
#   make x.pp x.folded x.html x.pb.gz   from x.data; from x.pp for the last three
#   make profile-app                    builds app and records it in profiles/app/
#   make baseline-app                   keeps that profile as baselines/app.pp, with its repeats
#   make gate-app                       fails if a function runs or waits longer than in the baseline
#
# The command is $(PROGRAM_DIR)/app $(PROFILE_ARGS). For another, set PROFILE_COMMAND_app.

PERFPIPE ?= perfpipe
PROGRAM_DIR ?= .
PROFILE_DIR ?= profiles
PROFILE_FLAGS ?=
BASELINE_DIR ?= baselines
# How much of the baseline's whole time a function may gain.
GATE_PERCENT ?= 5
# How many times the program is run for a baseline or a gate, which measures the noise between runs.
GATE_RUNS ?= 5
# Options of `perfpipe diff`. With none, it compares shares, which suits machines of unlike speed.
GATE_FLAGS ?= --absolute --drift 40

# $(call perfpipe-to-target,COMMAND): its output becomes the target only if it succeeds.
perfpipe-to-target = draft=$$(mktemp "$@.XXXXXX") && trap 'rm -f "$$draft"' EXIT && \
	trap 'exit 1' HUP INT TERM && $(1) >"$$draft" && mv "$$draft" "$@"

# What follows `perfpipe run` for the target $*, and that as one word for the shell.
perfpipe-run = $(PROFILE_FLAGS) -- $(or $(PROFILE_COMMAND_$*),$(PROGRAM_DIR)/$* $(PROFILE_ARGS))
perfpipe-run-quoted = '$(subst ','\'',$(perfpipe-run))'

.PHONY: .perfpipe-always
.PRECIOUS: %.pp $(PROFILE_DIR)/%.command $(PROFILE_DIR)/%/profile.pp \
	$(PROFILE_DIR)/%.repeats/$(GATE_RUNS)-runs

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

# The other runs, one after another, as NAME.repeats/2.pp and so on.
$(PROFILE_DIR)/%.repeats/$(GATE_RUNS)-runs: $(PROFILE_DIR)/%/profile.pp
	@rm -rf "$(@D)" && mkdir -p "$(@D)"
	for n in $$(seq 2 $(GATE_RUNS)); do \
		$(PERFPIPE) perfrec --force -o "$(@D)/recording" $(perfpipe-run) && \
		$(PERFPIPE) gather "$(@D)/recording" >"$(@D)/$$n.pp" || exit; \
	done
	@rm -rf "$(@D)/recording" && touch "$@"

# A baseline that was cut short has no NAME.pp, so old and new runs are never mixed.
baseline-%: $(PROFILE_DIR)/%/profile.pp $(PROFILE_DIR)/%.repeats/$(GATE_RUNS)-runs
	@mkdir -p "$(BASELINE_DIR)" && rm -rf "$(BASELINE_DIR)/$*.pp" "$(BASELINE_DIR)/$*.repeats"
	cp -R "$(PROFILE_DIR)/$*.repeats" "$(BASELINE_DIR)/$*.repeats"
	cp "$<" "$(BASELINE_DIR)/.$*.pp" && mv "$(BASELINE_DIR)/.$*.pp" "$(BASELINE_DIR)/$*.pp"

# $(call perfpipe-add-repeats,DIR): adds that directory's repeats of $* to the shell's arguments.
perfpipe-add-repeats = for run in "$(1)/$*.repeats"/*.pp; do [ ! -e "$$run" ] || set -- "$$@" "$$run"; done

gate-%: $(PROFILE_DIR)/%/profile.pp $(PROFILE_DIR)/%.repeats/$(GATE_RUNS)-runs
	@test -e "$(BASELINE_DIR)/$*.pp" || { echo "No baseline: make baseline-$*" >&2; exit 1; }
	@set -- "$(BASELINE_DIR)/$*.pp" && $(call perfpipe-add-repeats,$(BASELINE_DIR)) && runs=$$# && \
		set -- "$$@" "$<" && $(call perfpipe-add-repeats,$(PROFILE_DIR)) && set -x && \
		$(PERFPIPE) diff --fail-above $(GATE_PERCENT) $(GATE_FLAGS) --runs $$runs "$$@"
