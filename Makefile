# Everything here needs only Go and make, except that `make race` needs a C compiler too.

GO ?= go
GO_BUILD = CGO_ENABLED=0 $(GO) build -trimpath -ldflags='-s -w'

# The linter is built outside this module, so that its dependencies never become the product's.
LINT_VERSION = v2.15.0
LINT = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/muster/golangci-lint-$(LINT_VERSION)/golangci-lint

# Go knows better than make what is out of date, so its targets always run.
.PHONY: all bin/mpiexec build/pi demo test race vet lint clean

all: bin/mpiexec bin/mpirun

bin/mpiexec:
	$(GO_BUILD) -o $@ ./cmd/mpiexec

bin/mpirun: | bin/mpiexec
	ln -sf mpiexec $@

build/pi:
	$(GO_BUILD) -o $@ ./examples/pi

demo: all build/pi
	bin/mpiexec -n 8 build/pi

# Go's cache of results cannot see the sources of an mpiexec that a test builds, hence -count=1.
test:
	CGO_ENABLED=0 $(GO) test -count=1 ./...

race:
	CGO_ENABLED=1 $(GO) test -count=1 -race ./...

vet:
	CGO_ENABLED=0 GOARCH=amd64 $(GO) vet ./...
	CGO_ENABLED=0 GOARCH=arm64 $(GO) vet ./...

lint: $(LINT)
	CGO_ENABLED=0 $(LINT) run --allow-parallel-runners ./...

$(LINT):
	CGO_ENABLED=0 GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean:
	rm -rf bin build
