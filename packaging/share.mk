# What goes under share/: the manual pages, the shells' completion and the docs. The Makefile at the top includes this.

DATADIR = $(ROOT)/share
MAN_FOLDER = $(DESTDIR)$(DATADIR)/man/man1
BASH_FOLDER = $(DESTDIR)$(DATADIR)/bash-completion/completions
ZSH_FOLDER = $(DESTDIR)$(DATADIR)/zsh/site-functions
DOC_FOLDER = $(DESTDIR)$(DATADIR)/doc/muster

# The docs link to these, and tell the reader to build them.
EXAMPLES = $(filter-out %_test.go,$(shell find examples -name '*.c' -o -name '*.go'))

COMPLETION = $(addprefix packaging/completion/,grammar.sh mpiexec.sh pmiserv.sh)

$(BUILD)/completion.bash: $(COMPLETION) packaging/completion/front.bash
$(BUILD)/completion.zsh: packaging/completion/compdef.zsh $(COMPLETION) packaging/completion/front.zsh
$(BUILD)/completion.bash $(BUILD)/completion.zsh:
	@mkdir -p $(@D)
	cat $^ >$@

.PHONY: install-share
install-share: $(BUILD)/completion.bash $(BUILD)/completion.zsh
	install -d '$(MAN_FOLDER)' '$(BASH_FOLDER)' '$(ZSH_FOLDER)' '$(DOC_FOLDER)/docs'
	install -m 644 packaging/man/mpiexec.1 '$(MAN_FOLDER)/muster.1'
	install -m 644 packaging/man/pmiserv.1 '$(MAN_FOLDER)'
	for name in mpiexec mpirun; do ln -sf muster.1 '$(MAN_FOLDER)'/$$name.1 || exit; done
	install -m 644 $(BUILD)/completion.bash '$(BASH_FOLDER)/muster'
	for name in mpiexec mpirun pmiserv; do ln -sf muster '$(BASH_FOLDER)'/$$name || exit; done
	install -m 644 $(BUILD)/completion.zsh '$(ZSH_FOLDER)/_muster'
	install -m 644 README.md CHANGELOG.md CONTRIBUTING.md LICENSE '$(DOC_FOLDER)'
	install -m 644 docs/*.md docs/*.svg '$(DOC_FOLDER)/docs'
	for example in $(EXAMPLES); do install -D -m 644 $$example '$(DOC_FOLDER)'/$$example || exit; done
