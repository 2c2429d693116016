package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestUsageErrorsNameTheCauseInOneLine(t *testing.T) {
	s := newScene(t)
	s.ownNetwork() // so that a guard that fails exposes nothing
	s.write("short", "hunter2")
	s.write("long", strings.Repeat("a", 4097))
	const join = "pmiserv join -job j -n 2 "
	for script, cause := range map[string]string{
		"pmiserv":                                "give -n N or a command",
		"pmiserv fetch":                          `unknown command "fetch"`,
		"pmiserv -plaintext":                     "-n is missing",
		"pmiserv -n 0":                           "from 1 to",
		"pmiserv -n 2 ./a.out":                   "one word too many",
		"pmiserv -n 2 -listen :7000":             "-plaintext",
		"pmiserv -n 2 -listen '[::1]:0'":         "IPv6",
		"pmiserv serve -listen 0.0.0.0:7000":     "needs a secret",
		"pmiserv serve -listen 7000":             "missing port",
		"pmiserv serve -secret-file short":       "too short",
		"pmiserv serve -secret-file long":        "limit of 4 KiB",
		"pmiserv -n 1 -max-bytes 10":             "-max-bytes 10 leaves no room",
		"pmiserv serve -secret-file absent":      "absent: no such file",
		"pmiserv serve -secret-file ''":          "empty",
		"pmiserv serve -max-bytes 2G":            "from 1 to 1G",
		"pmiserv serve -host-timeout 0":          "from 2s",
		"pmiserv put s k":                        "VALUE is missing",
		"pmiserv put '' k v":                     "SPACE is empty",
		"pmiserv get s k -json":                  "not defined: -json",
		"pmiserv delete s -x":                    "not defined: -x",
		"pmiserv barrier b two":                  "count",
		"MUSTER_SERVER=head pmiserv list":        "MUSTER_SERVER=head: not HOST:PORT",
		"pmiserv join -n 2 true":                 "-job is missing",
		join:                                     "PROGRAM is missing",
		join + "-rank 2 true":                    "outside a job of 2 ranks",
		join + "-serve true":                     "-serve needs -rank",
		join + "-serve -rank 0 -server h:1 true": "needs a secret",
		"SLURM_PROCID=x " + join + "true":        "SLURM_PROCID=x",
		"SLURM_PROCID=1 " + join + "-ppn 2 true": "means rank 2",
	} {
		s.run(script).ends(2).says(`\Apmiserv: .*` + regexp.QuoteMeta(cause) + `.*\n\z`).prints(`\A\z`)
	}
}

func TestHelpAndVersion(t *testing.T) {
	s := newScene(t)
	for _, script := range []string{"pmiserv help", "pmiserv -h", "pmiserv --help"} {
		s.run(script).ends(0).prints(`(?s)-plaintext.*barrier NAME COUNT`)
	}
	for _, script := range []string{"pmiserv help get", "pmiserv get -h"} {
		s.run(script).ends(0).prints(`(?s)\AUsage: pmiserv get .*-wait`)
	}
	s.run("pmiserv --version").ends(0).prints(`\Apmiserv \(Muster\) `)
}
