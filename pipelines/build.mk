# The pipelines that are commands go beside the filters, and the recipes go where users can copy them.
SCRIPT_COMMANDS := gather.sh report reprocess stackcollapse-perf
SCRIPTS := $(patsubst pipelines/%,$(LIBEXEC)/%, \
	$(wildcard $(SCRIPT_COMMANDS:%=pipelines/%) pipelines/*.bash))
RECIPES := $(patsubst %,$(BUILD)/share/perfpipe/%,$(wildcard pipelines/*.sbatch) pipelines/perfpipe.mk)

all: $(SCRIPTS) $(RECIPES) $(BUILD)/bin/stackcollapse-perf

$(SCRIPTS): $(LIBEXEC)/%: pipelines/%
	install -D -m $(if $(filter %.bash,$<),644,755) $< $@

$(RECIPES): $(BUILD)/share/perfpipe/%: %
	install -D -m 644 $< $@

$(BUILD)/bin/stackcollapse-perf: | $(BUILD)/bin/perfpipe
	ln -sf ../libexec/perfpipe/stackcollapse-perf $@
