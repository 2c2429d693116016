version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits # work in an initialiser is paid for by every start of mpiexec
    - gocritic
    - godox
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    misspell:
      ignore-rules:
        - thrid # a field of PMI-2
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      # Linux frees the descriptor whatever close returns, and nothing here writes a file that close could fail to flush.
      exclude-functions:
        - golang.org/x/sys/unix.Close
        - syscall.Close
        - (*os.File).Close
        - (*github.com/muster/muster/ioloop.Loop).Close
    # Imports point one way: from cmd down the layers of docs/architecture.md to the public packages.
    depguard:
      rules:
        public:
          files: ["**/wire/**", "**/kvs/**", "**/ioloop/**", "**/pmi/**", "**/comm/**", "**/examples/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/internal/snapshot
            - github.com/muster/muster/internal/journal$
            - github.com/muster/muster/internal/netif
          deny:
            - pkg: github.com/muster/muster/internal
              desc: the public packages are the lowest layer
        values:
          files: ["**/internal/{msg,spec,eventlog}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/internal/msg
            - github.com/muster/muster/internal/spec
            - github.com/muster/muster/internal/journal$
          deny:
            - pkg: github.com/muster/muster/internal
              desc: values depend on no other layer
        state-machines:
          files: ["**/internal/{job,ledger,place,names,snapshot}/**", "**/internal/pmiserver/protocol/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/internal/msg
            - github.com/muster/muster/internal/spec
            - github.com/muster/muster/internal/eventlog
            - github.com/muster/muster/internal/journal$
            - github.com/muster/muster/internal/place
            - github.com/muster/muster/internal/names
            - github.com/muster/muster/internal/snapshot
          deny:
            - pkg: github.com/muster/muster/internal
              desc: a state machine knows only values, and the job and the protocol never know each other
            - pkg: github.com/muster/muster/ioloop
              desc: a state machine does no I/O
            - pkg: net
              desc: a state machine does no I/O
            - pkg: os
              desc: a state machine does no I/O
        mechanisms:
          files: ["**/internal/{keeper,streams,program,tuning,limits,link,tcplink,tunnel,trust,stack,hostlist,textfile,shell,loop,sys}/**", "!$test"]
          deny:
            - pkg: github.com/muster/muster/internal/node
              desc: the edges use the mechanisms, not the reverse
            - pkg: github.com/muster/muster/internal/console
              desc: the edges use the mechanisms, not the reverse
            - pkg: github.com/muster/muster/internal/launch
              desc: the edges use the mechanisms, not the reverse
        below-the-parts:
          files: ["**/internal/{keeper,streams,program,tuning,limits,link,tcplink,tunnel,trust,stack,hostlist,textfile,shell,loop,sys,console,panes,launch}/**", "**/internal/node/*.go", "!$test"]
          deny:
            - pkg: github.com/muster/muster/internal/node/forked
              desc: a node knows its parts only by their interfaces
            - pkg: github.com/muster/muster/internal/node/dialled
              desc: a node knows its parts only by their interfaces
            - pkg: github.com/muster/muster/internal/node/singleton
              desc: a node knows its parts only by their interfaces
            - pkg: github.com/muster/muster/internal/pmiserver
              desc: a node knows its parts only by their interfaces
            - pkg: github.com/muster/muster/internal/pmix
              desc: a node knows its parts only by their interfaces
        below-the-wiring:
          files: ["**/internal/{keeper,streams,program,tuning,limits,link,tcplink,tunnel,trust,stack,hostlist,textfile,shell,loop,sys,console,panes,launch,node,pmiserver,pmix}/**", "!$test"]
          deny:
            - pkg: github.com/muster/muster/internal/job
              desc: only the wiring knows both a job and its nodes
            - pkg: github.com/muster/muster/internal/driver
              desc: only the wiring knows both a job and its nodes
            - pkg: github.com/muster/muster/internal/overlay
              desc: only the wiring knows both a job and its nodes
            - pkg: github.com/muster/muster/internal/nodehost
              desc: only the wiring knows both a job and its nodes
            - pkg: github.com/muster/muster/internal/pool
              desc: only the wiring knows both a job and its nodes
        product:
          files: ["$all", "!$test", "!**/internal/testenv/**"]
          deny:
            - pkg: github.com/muster/muster/internal/testenv
              desc: it is for tests only
            - pkg: github.com/muster/muster/internal/manual
              desc: it is for tests only
        below-the-commands:
          files: ["**/internal/**", "!**/internal/{foreground,resident,cmdline,status}/**", "!$test"]
          deny:
            - pkg: github.com/muster/muster/internal/foreground
              desc: only the commands use it
            - pkg: github.com/muster/muster/internal/resident
              desc: only the commands use it
            - pkg: github.com/muster/muster/internal/cmdline
              desc: only the commands use it
            - pkg: github.com/muster/muster/internal/status
              desc: only the commands use it
  exclusions:
    rules:
      # libpmix fixes the parameters of an upcall, and cgo needs a name for each.
      - path: cmd/muster-pmix/
        linters: [revive, unparam]
        text: unused
      # A test has nothing to learn from closing what it has finished with.
      - path: _test\.go$
        linters: [errcheck]
        text: Close` is not checked

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
