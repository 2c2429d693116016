package cmdline

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/spec"
)

// Each file lists the options of one launcher. With -v, the test counts what becomes of them.
func TestEveryOptionOfAnotherLauncherIsKnown(t *testing.T) {
	table := newTable()
	for _, launcher := range []string{"openmpi-4.1", "openmpi-5.0", "intel"} {
		text, err := os.ReadFile("testdata/" + launcher + ".options")
		if err != nil {
			t.Fatal(err)
		}
		counts := map[string]int{}
		for name := range strings.FieldsSeq(string(text)) {
			isOfRow := func(o option) bool { return slices.Contains(strings.Fields(o.names), plainName(name)) }
			switch o := table.find(name); {
			case o == nil:
				t.Errorf("%s has -%s, which is unknown", launcher, name)
			case o.refusal != "":
				counts["refused"]++
			case slices.ContainsFunc(ignoredOptions(), isOfRow):
				counts["ignored"]++
			default:
				counts["done"]++
			}
		}
		t.Log(launcher, counts)
	}
}

func TestEachKeyMeansAnOption(t *testing.T) {
	for _, k := range launcherKeys() {
		if words := strings.Fields(k.means); len(words) > 0 {
			if o := newTable().find(words[0]); o == nil || o.apply == nil || len(strings.Fields(o.values)) != len(words)-1 {
				t.Errorf("%s means %q", k.names, k.means)
			}
		}
	}
}

func TestAKeyCountsInEverySpelling(t *testing.T) {
	inFolderWith(t, map[string]string{
		"pairs": "# site\r\nrmaps_base_mapping_policy = node\r\n", "options": "-x A=1 --mca rmaps_default_mapping_policy node\n",
	})
	for _, words := range []string{
		"--mca rmaps_base_mapping_policy node", "--gmca rmaps_base_bynode true", "--prtemca rmaps_default_mapping_policy node",
		"OMPI_MCA_rmaps_base_mapping_policy=node", "PRTE_MCA_rmaps_default_mapping_policy=node", "--tune pairs", "-am pairs", "--tune options",
		"OMPI_MCA_rmaps_base_mapping_policy=slot -bynode",
	} {
		if !mustParseShell(t, words+" a").Job.ByNode {
			t.Errorf("%s does not map by node", words)
		}
	}
	if mustParseShell(t, "OMPI_MCA_rmaps_base_bynode=0 a").Job.ByNode {
		t.Error("a flag that is off counts")
	}
}

func TestSettingsInOpenMPIsWords(t *testing.T) {
	for words, holds := range map[string]func(Command) bool{
		"--mca orte_abort_on_non_zero_status 1":        func(c Command) bool { return c.Job.FailFast },
		"PRTE_MCA_state_base_error_non_zero_exit=t":    func(c Command) bool { return c.Job.FailFast },
		"--runtime-options error-nonzero,timeout=1:30": func(c Command) bool { return c.Job.FailFast && c.Job.Timeout == 90*time.Second },
		"--rtos 'exec-agent=nice -5'":                  func(c Command) bool { return slices.Equal(c.Job.Apps[0].Args, []string{"nice", "-5", "a"}) },
		"--output tag,file=o%:nocopy": func(c Command) bool {
			return c.Job.Output.OutFile == "o%%.%r.out" && c.Job.Output.Prefix != "" && !c.Job.Output.Tee
		},
		"--display all,map -H b:3": func(c Command) bool {
			return c.Job.Node.Placement.ShowMap && slices.Equal(c.Warnings, []string{"host b: slots=3"})
		},
		"-d -c 3":             func(c Command) bool { return c.Job.Apps[0].Ranks == 3 && !c.Job.Node.Placement.Binds() },
		"I_MPI_JOB_TIMEOUT=7": func(c Command) bool { return c.Job.Timeout == 7*time.Second },
		"-gwdir d":            func(c Command) bool { return c.Job.Apps[0].Dir == "d" },
	} {
		if command := mustParseShell(t, words+" a"); !holds(command) {
			t.Errorf("%s gives %+v", words, command)
		}
	}
}

func TestVariablesInOtherLaunchersWords(t *testing.T) {
	checkEach(t, variablesOf, map[string]string{
		"A1=1 A2=2 B=3 -genvnone -x A* a":                     "A1=1 A2=2",
		"A=1 B=2 -genvnone --mca mca_base_env_list 'A;C=3' a": "OMPI_MCA_mca_base_env_list=A;C=3 A=1 C=3",
		"A1=1 B=2 C=3 -genvexcl A* a : -envexcl B b":          "B=2 C=3 | C=3",
		"A=1 --prepend-env A 0 --append-env 'A[,]' 2 a":       "A=0:1,2",
		"PATH=/bin --prefix /mpi a":                           "PATH=/mpi/bin:/bin LD_LIBRARY_PATH=/mpi/lib",
		"--pmixmca gds hash --prtemca routed direct a":        "PMIX_MCA_gds=hash",
	})
}

func TestEachLineOfAnAppFileStandsAlone(t *testing.T) {
	inFolderWithHostFiles(t)
	checkEach(t, func(app spec.App) string { return fmt.Sprint(app.Ranks, app.Whole().Env, len(app.Hosts)) }, map[string]string{
		"-H a,b --app apps": "1 [A=1] 1 | 2 [] 0",
	})
}

func TestWhatCannotBeDoneIsRefusedWithAdvice(t *testing.T) {
	inFolderWith(t, map[string]string{"keys": "btl = self\nnonsense\n", "self": "mca_base_envar_file_prefix = self\n"})
	checkErrors(t, map[string]string{
		"OMPI_MCA_orte_xterm=0 a":                "OMPI_MCA_orte_xterm=0: not supported: use -panes",
		"--mca rmaps_base_bynode perhaps a":      "not 1 or 0",
		"--mca plm alps a":                       "not supported; rsh",
		"--tune keys a":                          "keys:2: not KEY = VALUE",
		"--tune self a":                          "cannot name another",
		"--rtos continuous a":                    "continuous: not supported: use -max-restarts",
		"--ompi-server '1.0;tcp://10.0.0.1:5' a": "run pmiserv serve",
		"--launch-agent mydaemon a":              "run a wrapper as the program",
		"--forward-signals SIGALRM a":            "use one of those",
		"-s ./a":                                 "copy the files",
	})
}

func TestAHintNamesOnlyWhatWasMeant(t *testing.T) {
	for typed, want := range map[string]string{
		"--bind_to": "bind-to", "--hostfiel": "hostfile", "--timout": "timeout", "--rank-file": "rankfile",
		"--gpus": "", "--cpus-per-task": "", "--gpus-per-node": "", "--npercore": "", "--gpu-bind": "", "--gtools": "", "--xterms": "",
	} {
		if got := newTable().nearest(typed); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestOnlyHostsWithNoSlotsAreAskedForTheirCores(t *testing.T) {
	inFolderWith(t, map[string]string{"hosts": "a\nb slots=3\nc\nd\nc\n"})
	var asked []string
	command, err := ParseWith(strings.Fields("-pmix -f hosts -map-by slot:PE=2 x"), nil, Outside{
		SetTimeout: func(time.Duration) {},
		CountParts: func(_ spec.Cluster, hosts []spec.Host, _ spec.Census) []int {
			for _, host := range hosts {
				asked = append(asked, host.Name)
			}
			return []int{8, 12}
		},
	})
	want := []spec.Host{{Name: "a", Slots: 4}, {Name: "b", Slots: 3}, {Name: "c", Slots: 2}, {Name: "d", Slots: 6}}
	if err != nil || !slices.Equal(asked, []string{"a", "d"}) || !slices.Equal(command.Job.Hosts, want) {
		t.Errorf("asked %v, and got %v, %v", asked, command.Job.Hosts, err)
	}
}
