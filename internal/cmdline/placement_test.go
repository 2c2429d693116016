package cmdline_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/spec"
)

func TestPlacementOptions(t *testing.T) {
	of := func(count int, part spec.Part) spec.Span { return spec.Span{Part: part, Count: count} }
	socket := of(1, spec.Socket)
	for words, want := range map[string]spec.Placement{
		"-bind-to none -map-by slot -g auto -membind firsttouch --rank-by slot": {},

		"-binding RR":                                 {RoundRobin: 1},
		"-bind-to user:0+2,4-5x2":                     {CPULists: [][]int{{0, 2}, {4, 5}, {4, 5}}},
		"-bind-to rr -bind-to package":                {Bind: socket},
		"-bind-to L2dcache:2":                         {Bind: of(2, "l2cache")},
		"-bind-to l1icache":                           {Bind: of(1, "l1icache")},
		"-bind-to core:overload-allowed,if-supported": {Bind: of(1, spec.Core)},
		"-map-by numa:2 -bind-to hwthread":            {Bind: of(1, spec.Thread), Map: of(2, spec.NUMA)},
		"-map-by socket":                              {Bind: socket, Map: socket},
		"-map-by socket:PE=2 -bind-to none":           {Map: socket},
		"-map-by :OVERSUBSCRIBE":                      {},
		"-map-by node -bind-to socket":                {Bind: socket},
		"-map-by socket:PE=2:oversub":                 {Bind: of(2, spec.Core), Map: socket},
		"-map-by core:PE=2 -bind-to core":             {Bind: of(2, spec.Core)},
		"-map-by slot:PE=2 --use-hwthread-cpus":       {Bind: of(2, spec.Thread)},
		"-map-by hwthread:PE=2":                       {Bind: of(2, spec.Thread)},
		"-map-by ppr:2:node:pe=3":                     {Bind: of(3, spec.Core)},
		"-map-by ppr:2:socket":                        {Bind: socket, Map: socket, MapFill: 2},
		"--cpu-set 5,0-2,1":                           {CPUSet: []int{0, 1, 2, 5}},
		"-g 0 -print-rank-map":                        {GPUs: new(0), ShowMap: true},
	} {
		command, err := cmdline.Parse(strings.Fields(words+" true"), nil)
		if diff := cmp.Diff(want, command.Job.Node.Placement); err != nil || diff != "" {
			t.Errorf("%s: error %v, -want +got:\n%s", words, err, diff)
		}
	}
}

func TestBadPlacementIsNamed(t *testing.T) {
	for words, want := range map[string]string{
		"-bind-to cone":                     "cone: not none, rr",
		"-bind-to l4icache":                 "l4icache: not none, rr",
		"-bind-to core:0":                   "0 is not a whole number",
		"-bind-to core:fast":                "unknown modifier fast",
		"-bind-to gpu1":                     "not supported",
		"-bind-to user:":                    "is not a CPU",
		"-bind-to user:3-1":                 `"3-1" is not a CPU`,
		"-bind-to user:1x0":                 "the count in 1x0",
		"-cpu-set 0-99999999999":            "is not a CPU",
		"-map-by ppr:2":                     "ppr:N:PART",
		"-map-by ppr:x:core":                "x is not a whole number",
		"-map-by core:PE":                   "PE is not a whole number",
		"-map-by slot:PE=2 -bind-to socket": "-bind-to socket: PE=2",
		"-bind-to cpu-list":                 "needs --cpu-list",
		"-map-by rankfile":                  "needs :FILE=NAME",
		"-map-by dist:device=ib0":           "not supported",
		"-rank-by time":                     "not slot, node, fill",
		"--cpu-bind mask:0":                 "not a hexadecimal mask",
		"--cpu-bind ldom":                   "not none, depth",
		"-binding colour=red":               "is not pin=",
		"-genv I_MPI_PIN_DOMAIN 4:scatter":  "I_MPI_PIN_DOMAIN=4:scatter: not supported",
		"-genv I_MPI_PIN_PROCS all:grain=2": "-bind-to user:",
		"-env I_MPI_PIN_DOMAIN 2 a : -env I_MPI_PIN_DOMAIN 4": "cannot be pinned in different ways",
		"-genv I_MPI_BIND_NUMA 1":                             "numactl",
		"-g -1":                                               "not AUTO",
		"-membind interleave:0,1":                             "numactl",
		"-gpu-subdevs-per-proc 1":                             "-gpus-per-proc",
	} {
		if _, err := cmdline.Parse(strings.Fields(words+" true"), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", words, err, want)
		}
	}
}

func TestProgramsMustBePinnedAlike(t *testing.T) {
	for words, isAlike := range map[string]bool{
		"-genv I_MPI_PIN_DOMAIN 2 a : b": true,
		"-genv I_MPI_PIN_DOMAIN 2 -env I_MPI_PIN_DOMAIN 4 a : -env I_MPI_PIN_DOMAIN 4 b": true,
		"-genv I_MPI_PIN_DOMAIN 2 a : -env I_MPI_PIN_DOMAIN 4 -env I_MPI_PIN_DOMAIN 2 b": true,
		"-genv I_MPI_PIN_DOMAIN 2 -env I_MPI_PIN_DOMAIN 4 a : b":                         false,
		"-genv I_MPI_PIN_DOMAIN 2 a : b : -env I_MPI_PIN_DOMAIN 4 c":                     false,
		"a : -env I_MPI_PIN_DOMAIN 8 b":                                                  true,
		"-env I_MPI_PIN_DOMAIN 2 a : -env I_MPI_PIN_DOMAIN 8 b":                          false,
	} {
		_, err := cmdline.Parse(strings.Fields(words), spec.Env{"I_MPI_PIN_DOMAIN=8"})
		if (err == nil) != isAlike || (err != nil && !strings.Contains(err.Error(), "pinned in different ways")) {
			t.Errorf("%s: got the error %v", words, err)
		}
	}
}

func TestTorchImpliesFailFast(t *testing.T) {
	if command, err := cmdline.Parse([]string{"-torch", "true"}, nil); err != nil || !command.Job.FailFast {
		t.Errorf("FailFast is %v, error %v", command.Job.FailFast, err)
	}
}
