# The C libraries, the helper for Open MPI and `make race` need a C compiler. Everything else here needs only Go and make.

GO ?= go
GO_BUILD = CGO_ENABLED=0 $(GO) build -trimpath -ldflags='-s -w'

BIN = bin
BUILD = build

# Without a PREFIX the libraries and headers get folders of their own, so that they never shadow Slurm's.
OWN_FOLDER = $(if $(PREFIX),,/muster)
ROOT = $(if $(PREFIX),$(if $(filter /%,$(firstword $(PREFIX))),,$(CURDIR)/)$(PREFIX),/usr/local)
BINDIR = $(ROOT)/bin
LIBDIR = $(ROOT)/lib$(OWN_FOLDER)
INCLUDEDIR = $(ROOT)/include$(OWN_FOLDER)
# mpiexec finds its helper by its own path.
HELPERDIR = $(BINDIR)/../libexec/muster

HAVE_CC := $(shell $(CC) -include pthread.h -E -x c /dev/null >/dev/null 2>&1 && echo yes)

# The helper for Open MPI needs OpenPMIx's headers, though not its library.
PMIX_CFLAGS ?= $(shell pkg-config --cflags pmix 2>/dev/null)
HAVE_PMIX := $(shell $(CC) $(PMIX_CFLAGS) -include pmix_server.h -E -x c /dev/null >/dev/null 2>&1 && echo yes)
WITH_PMIX = CGO_ENABLED=1 CGO_CFLAGS='-O2 $(PMIX_CFLAGS)'

# The linter is built outside this module, so that its dependencies never become the product's.
LINT_VERSION = v2.12.2
LINT = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/muster/golangci-lint-$(LINT_VERSION)/golangci-lint

# Go knows better than make what is out of date, so its targets always run.
.PHONY: all $(BIN)/mpiexec $(BIN)/pmiserv $(BUILD)/pi libraries helper install install-libraries install-helper dist demo test test-slow test-deployed bench fuzz soak race vet lint clean
.DELETE_ON_ERROR:

all: $(BIN)/mpiexec $(BIN)/mpirun $(BIN)/pmiserv libraries helper

include libpmi/libraries.mk libpmi/fuzz/targets.mk packaging/share.mk

ifdef HAVE_CC
libraries: $(LIBRARIES)
install-libraries: $(LIBRARY_NAMES:%=install-lib%)
else
libraries install-libraries:
	@echo 'Left out libpmi and libpmi2: there is no working C compiler ($(CC)).'
endif

ifdef HAVE_PMIX
helper:
	$(WITH_PMIX) $(GO) build -tags pmix -trimpath -ldflags='-s -w' -o $(BIN)/muster-pmix ./cmd/muster-pmix
install-helper: helper
	install -d '$(DESTDIR)$(HELPERDIR)'
	install -m 755 $(BIN)/muster-pmix '$(DESTDIR)$(HELPERDIR)'
else
helper install-helper:
	@echo 'Left out muster-pmix, which Open MPI programs need: it takes a C compiler, pkg-config and libpmix-dev.'
endif

install: $(BIN)/mpiexec $(BIN)/pmiserv install-libraries install-helper install-share
	install -d '$(DESTDIR)$(BINDIR)'
	install -m 755 $(BIN)/mpiexec '$(DESTDIR)$(BINDIR)/muster'
	install -m 755 $(BIN)/pmiserv '$(DESTDIR)$(BINDIR)'
	for name in mpiexec mpirun; do ln -sf muster '$(DESTDIR)$(BINDIR)'/$$name || exit; done

ARCHITECTURES = amd64 arm64
dist:
	packaging/dist $(ARCHITECTURES)

$(BIN)/mpiexec $(BIN)/pmiserv:
	$(GO_BUILD) -o $@ ./cmd/$(@F)

$(BIN)/mpirun: | $(BIN)/mpiexec
	ln -sf mpiexec $@

$(BUILD)/pi:
	$(GO_BUILD) -o $@ ./examples/pi

demo: $(BIN)/mpiexec $(BIN)/mpirun $(BUILD)/pi
	$(BIN)/mpiexec -n 8 $(BUILD)/pi

# Go's cache of results cannot see the sources of an mpiexec that a test builds, hence -count=1.
# Many tests mostly wait for daemons and time limits, so more of them run at once than Go's one for each CPU.
AT_ONCE = -parallel $(shell echo $$(($$(nproc) + 4)))
# These take as long as all the others together: real schedulers, Open MPI on many hosts, gVisor, and jobs at their limits.
SLOW = Slurm|GridEngine|OpenMPIOverSSH|GVisor|TestScripts/limit_
test:
	CGO_ENABLED=0 $(GO) test -count=1 $(AT_ONCE) -skip '$(SLOW)' ./...
ifndef HAVE_CC
	@echo 'Left out the tests of libpmi and libpmi2, and all others in C: there is no working C compiler ($(CC)).'
endif

test-slow:
	CGO_ENABLED=0 $(GO) test -count=1 $(AT_ONCE) -run '$(SLOW)' ./...

# The docs' manifest on a real Kubernetes, and their unit under a real systemd. These need root, and mostly wait.
test-deployed:
	CGO_ENABLED=0 $(GO) test -count=1 -v -parallel 16 -timeout 15m ./cmd/pmiserv -run Deployed -deployed

# ROWS is a pattern for `go test -bench`, such as Launchers/wire.
ROWS = .
bench:
	CGO_ENABLED=0 $(GO) test ./bench -run '^$$' -bench '$(ROWS)' -benchtime 1x -timeout 3h

# Each target gets FUZZTIME. `make fuzz/wire/FuzzLines` runs one. What fails is saved as a seed, which `make test` then runs.
FUZZTIME = 2m
GO_FUZZ_TARGETS = $(shell grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' * | sed 's|[^/]*:func ||')
fuzz:
	$(MAKE) -k $(GO_FUZZ_TARGETS:%=fuzz/%) $(C_FUZZ_TARGETS:%=fuzz/libpmi/%)
fuzz/%:
	CGO_ENABLED=0 $(GO) test ./$(*D) -run '^$$' -fuzz '^$(*F)$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 5s

# A finding says which SEED and ONLY run its job again.
JOBS = 3000
SEED = 1
ONLY = -1
soak:
	CGO_ENABLED=0 $(GO) test ./soak -count=1 -v -timeout 0 -jobs $(JOBS) -seed $(SEED) -only $(ONLY)

# SKIP is a pattern for `go test -skip`.
PACKAGES = ./...
race:
	CGO_ENABLED=1 $(GO) test -count=1 -race -skip '$(SKIP)' $(PACKAGES)

vet:
	for architecture in $(ARCHITECTURES); do CGO_ENABLED=0 GOARCH=$$architecture $(GO) vet ./... || exit; done
ifdef HAVE_PMIX
	$(WITH_PMIX) $(GO) vet -tags pmix ./cmd/muster-pmix
endif

lint: $(LINT)
	CGO_ENABLED=0 $(LINT) run --allow-parallel-runners ./...
ifdef HAVE_PMIX
	$(WITH_PMIX) $(LINT) run --allow-parallel-runners --build-tags pmix ./cmd/muster-pmix
endif

$(LINT):
	CGO_ENABLED=0 GOBIN=$(@D) $(GO) install -ldflags='-s -w' github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean:
	rm -rf $(BIN) $(BUILD) dist
