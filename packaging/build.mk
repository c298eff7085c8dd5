# The manual pages and completions, and the ways to install: in place, as a tarball, or as a .deb.
MAN := $(BUILD)/share/man
MAN_PAGES := $(MAN)/man1/perfpipe.1 $(patsubst %,$(MAN)/man5/perfpipe-%.5,recording stream) \
	$(patsubst %,$(MAN)/man7/perfpipe-%.7,$(filter-out recording stream architecture \
		benchmarks building,$(basename $(notdir $(wildcard docs/*.md))))) \
	$(patsubst docs/commands/%.md,$(MAN)/man1/perfpipe-%.1, \
		$(filter-out %/perfpipe.md,$(wildcard docs/commands/*.md)))
COMPLETIONS := $(BUILD)/share/bash-completion/completions/perfpipe \
	$(BUILD)/share/zsh/site-functions/_perfpipe
DIST_NAME := perfpipe-$(VERSION)-linux-$(shell uname -m)
STAGE := $(BUILD)/stage

# Named one by one, since a build directory also keeps what older sources made.
INSTALLED = $(patsubst $(BUILD)/%,%,$(BUILD)/bin/perfpipe $(BUILD)/bin/stackcollapse-perf $(FILTERS) \
	$(SCRIPTS) $(RECIPES) $(COMPLETIONS) $(SAMPLER_FILES) \
	$(shell ls $(PINNED_PERF) $(INJECT) $(MAN_PAGES) 2>/dev/null))

.PHONY: man install uninstall dist deb

all: man $(COMPLETIONS)

man:
	@if command -v lowdown >/dev/null; then $(MAKE) -s $(MAN_PAGES); \
	else echo "lowdown is not installed, so the manual stays in docs/ as Markdown"; fi

$(MAN)/man1/perfpipe.1: docs/commands/perfpipe.md packaging/man-page
	packaging/man-page $< $@ $(VERSION)

$(MAN)/man1/perfpipe-%.1: docs/commands/%.md packaging/man-page
	packaging/man-page $< $@ $(VERSION)

$(MAN)/man5/perfpipe-%.5: docs/%.md packaging/man-page
	packaging/man-page $< $@ $(VERSION)

$(MAN)/man7/perfpipe-%.7: docs/%.md packaging/man-page
	packaging/man-page $< $@ $(VERSION)

$(BUILD)/share/bash-completion/completions/perfpipe: completion/perfpipe.bash
	install -D -m 644 $< $@

$(BUILD)/share/zsh/site-functions/_perfpipe: completion/_perfpipe
	install -D -m 644 $< $@

install: all
	@packaging/install $(BUILD) "$(DESTDIR)$(PREFIX)" $(INSTALLED)
	@echo "Installed in $(DESTDIR)$(PREFIX)"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf bin/perfpipe bin/stackcollapse-perf libexec/perfpipe \
		lib/perfpipe share/perfpipe share/doc/perfpipe share/man/man[157]/perfpipe* \
		$(COMPLETIONS:$(BUILD)/%=%)

dist: all perf
	@test -n "$(STATIC_LIBS)" || { echo "dist needs static libraries such as libdw.a" >&2; exit 1; }
	rm -rf $(STAGE)/$(DIST_NAME)
	@packaging/install --strip $(BUILD) $(STAGE)/$(DIST_NAME) $(INSTALLED)
	tar -C $(STAGE) --owner=0 --group=0 --sort=name -czf $(BUILD)/$(DIST_NAME).tar.gz $(DIST_NAME)
	@echo "Made $(BUILD)/$(DIST_NAME).tar.gz"

deb: all
	@packaging/deb $(BUILD) $(VERSION) $(INSTALLED)
