# The manual pages and completions, and the ways to install: in place, as a tarball, or as a .deb.
MAN := $(BUILD)/share/man
MAN_PAGES := $(MAN)/man1/perfpipe.1 $(MAN)/man5/perfpipe-stream.5 $(MAN)/man5/perfpipe-recording.5 \
	$(patsubst docs/commands/%.md,$(MAN)/man1/perfpipe-%.1, \
		$(filter-out %/perfpipe.md,$(wildcard docs/commands/*.md)))
COMPLETIONS := $(BUILD)/share/bash-completion/completions/perfpipe \
	$(BUILD)/share/zsh/site-functions/_perfpipe
DIST_NAME := perfpipe-$(VERSION)-linux-$(shell uname -m)
STAGE := $(BUILD)/stage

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

$(BUILD)/share/bash-completion/completions/perfpipe: completion/perfpipe.bash
	install -D -m 644 $< $@

$(BUILD)/share/zsh/site-functions/_perfpipe: completion/_perfpipe
	install -D -m 644 $< $@

install: all
	packaging/install "$(BUILD)" "$(DESTDIR)$(PREFIX)"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf bin/perfpipe bin/stackcollapse-perf libexec/perfpipe \
		lib/perfpipe share/perfpipe share/doc/perfpipe share/man/man[15]/perfpipe* \
		$(COMPLETIONS:$(BUILD)/%=%)

dist: all perf
	@test -n "$(STATIC_LIBS)" || { echo "dist needs static libraries such as libdw.a" >&2; exit 1; }
	rm -rf $(STAGE)/$(DIST_NAME)
	packaging/install --strip $(BUILD) $(STAGE)/$(DIST_NAME)
	tar -C $(STAGE) --owner=0 --group=0 --sort=name -czf $(BUILD)/$(DIST_NAME).tar.gz $(DIST_NAME)
	@echo "Made $(BUILD)/$(DIST_NAME).tar.gz"

deb: all
	packaging/deb $(BUILD) $(VERSION)
