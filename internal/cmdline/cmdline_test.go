package cmdline

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster/muster/internal/spec"
)

// parseShell takes a command as a shell would, less the word mpiexec: variables, and then arguments.
func parseShell(t *testing.T, line string) (Command, error) {
	t.Helper()
	lines, err := splitLines(line, position{})
	if err != nil {
		t.Fatal(err)
	}
	var env, args []string
	if lines != nil {
		args = texts(lines[0])
	}
	for len(args) > 0 && strings.Index(args[0], "=") > 0 && args[0][0] != '-' {
		env, args = append(env, args[0]), args[1:]
	}
	return Parse(args, env)
}

func mustParseShell(t *testing.T, line string) Command {
	t.Helper()
	command, err := parseShell(t, line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return command
}

// checkEach compares one aspect of each command with what is wanted.
func checkEach(t *testing.T, aspect func(spec.App) string, cases map[string]string) {
	t.Helper()
	for line, want := range cases {
		var got []string
		for _, app := range mustParseShell(t, line).Job.Apps {
			got = append(got, aspect(app))
		}
		if got := strings.Join(got, " | "); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func ranksAndArgs(app spec.App) string {
	return fmt.Sprintf("%d %s", app.Ranks, strings.Join(app.Args, ","))
}

func variablesOf(app spec.App) string { return strings.Join(app.Whole().Env, " ") }

func hostname(t *testing.T) string {
	t.Helper()
	own, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	return own
}

func TestProgramsAndTheirRanks(t *testing.T) {
	own := hostname(t)
	checkEach(t, ranksAndArgs, map[string]string{
		"a":                        "1 a",
		"-n 2 a -n 3 '' -h":        "2 a,-n,3,,-h",
		"---NP=2 a : b : -n 3 c x": "2 a | 1 b | 3 c,x",
		"-n 2 -n 3 a":              "3 a",
		"-n 2 -- -a -- : b":        "2 -a,-- | 1 b",
		"-prepend-pattern : a":     "1 a",

		"-ppn 3 a : -n 2 b : c":                      "3 a | 2 b | 3 c",
		"a : -perhost 3 b":                           "3 a | 3 b",
		"-N 2 a : -N 3 b":                            "2 a | 3 b",
		"-n 5 -N 2 a":                                "5 a",
		"-H localhost:2,127.0.0.1,::1,[::1]:3 a":     "7 a",
		"-host localhost:2 a : -host localhost:3 b":  "2 a | 3 b",
		"-hosts LOCALHOST:2 --npernode 4 a":          "4 a",
		"-rr -hosts localhost:2 a":                   "1 a",
		"-hosts " + own + ":2 a":                     "2 a",
		"I_MPI_PERHOST=4 a":                          "4 a",
		"MUSTER_OPTIONS='-n 4' a : -n 2 b : c":       "4 a | 2 b | 4 c",
		"MUSTER_OPTIONS='-n 4' -pmi_args 1 i k 1":    "1 ",
		"SLURM_JOB_NUM_NODES=2 -pmi_args 1 i k 1234": "1 ",
	})
	checkEach(t, func(app spec.App) string { return fmt.Sprint(app.Dir, app.Path) }, map[string]string{
		"-wdir d -path p:q a : b : -wd e c": "d[p q] | [] | e[]",
	})
}

func TestVariablesOfRanks(t *testing.T) {
	checkEach(t, variablesOf, map[string]string{
		"A=0 -genv A 1 -genv B=2=3 -genv C= -genv=D=4 -genv=E 5 a": "A=1 B=2=3 C= D=4 E=5",
		"-genv A B=1 -genv C -1 a":                                 "A=B=1 C=-1",
		"-genv A 1 -genv A 2 a":                                    "A=2",
		"-env A 1 -genv A 2 a : -genv B 3 b":                       "B=3 A=1 | A=2 B=3",
		"A=1 B=2 -genvnone -genv C 3 a":                            "C=3",
		"A=1 B=2 -genvlist A,Z a : -envlist B b : -envall c":       "A=1 | B=2 | A=1 B=2",
		"A=1 -envnone a : b":                                       " | A=1",
		"A=1 B=2 -genvnone -x A -x Z -x C=3 a":                     "A=1 C=3",
		"-x A=1 a : -x A=2 b : c":                                  "A=1 | A=2 | A=1",
		"HYDRA_ENV=none a":                                         "",
		"HYDRA_ENV=none -genvall a":                                "HYDRA_ENV=none",
		"-iface lo a":                                              "MUSTER_IFACE=lo MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=lo",

		"PMI_RANK=1 PMIX_RANK=1 OMPI_COMM_WORLD_SIZE=2 MV2_COMM_WORLD_RANK=1 SLURM_PROCID=0 a": "",
		"PMIX_MCA_gds=hash PMI_DEBUG=1 PMIX_X=1 -genv PMIX_Y 2 a":                              "PMIX_MCA_gds=hash PMI_DEBUG=1 PMIX_Y=2",
	})
}

func TestSettingsOfTheJob(t *testing.T) {
	for line, change := range map[string]func(*spec.Job){
		"-timeout 90":                  func(j *spec.Job) { j.Timeout = 90 * time.Second },
		"MPIEXEC_TIMEOUT=1m30s":        func(j *spec.Job) { j.Timeout = 90 * time.Second },
		"MPIEXEC_TIMEOUT=x -maxtime 2": func(j *spec.Job) { j.Timeout = 2 * time.Second },
		"-grace .5":                    func(j *spec.Job) { j.Grace, j.SignalGrace = time.Second/2, time.Second/2 },

		"-fail-fast -keep-daemons":         func(j *spec.Job) { j.FailFast, j.KeepDaemons = true, true },
		"-fail-fast -disable-auto-cleanup": func(j *spec.Job) { j.Node.RunsOn = true },
		"-print-all-exitcodes -pmi-port":   func(j *spec.Job) { j.PrintExitCodes, j.Node.Port = true, true },
		"-mpi-memory-alloc-kinds cuda":     func(j *spec.Job) { j.MemoryKinds = "cuda" },
		"MPIEXEC_UNIVERSE_SIZE=9":          func(j *spec.Job) { j.Universe = 9 },
		"-usize SYSTEM":                    func(j *spec.Job) { j.Universe = 1 },
		"-usize system -host localhost:5":  func(j *spec.Job) { j.Universe, j.Slots, j.Hosts = 5, 5, []spec.Host{{Name: "localhost", Slots: 5}} },
		"-V":                               func(j *spec.Job) { j.Log.Level = "trace" },
		"HYDRA_DEBUG=1":                    func(j *spec.Job) { j.Log.Level = "trace" },

		"NO_COLOR=1":                  func(j *spec.Job) { j.Output.Color = false },
		"--tag-output":                func(j *spec.Job) { j.Output.Prefix = "[%r] " },
		"-timestamp-output -l":        func(j *spec.Job) { j.Output.Prefix = "%T [%r] " },
		"--output tag,merge":          func(j *spec.Job) { j.Output.Prefix, j.Node.MergeStderr = "[%r] ", true },
		"-prepend-pattern=%h=":        func(j *spec.Job) { j.Output.Prefix = "%h=" },
		"-tee -errfile e.%r":          func(j *spec.Job) { j.Output.Tee, j.Output.ErrFile = true, "e.%r" },
		"-output-from 3,0-1,1":        func(j *spec.Job) { j.Output.From = &spec.Ranks{List: []int{0, 1, 3}} },
		"-s all":                      func(j *spec.Job) { j.Node.Stdin = spec.Ranks{All: true} },
		"-stdin none":                 func(j *spec.Job) { j.Node.Stdin = spec.Ranks{} },
		"-panes 1,3":                  func(j *spec.Job) { j.Output.Panes.List = []int{1, 3} },
		"-panes all":                  func(j *spec.Job) { j.Output.Panes.All, j.Node.Stdin = true, spec.Ranks{} },
		"-interactive -stdin 3":       func(j *spec.Job) { j.Node.Stdin.List, j.Node.Interactive = []int{3}, true },
		"--output-filename 5%:nocopy": func(j *spec.Job) { j.Output.OutFile, j.Output.ErrFile = "5%%/1/rank.%r/stdout", "5%%/1/rank.%r/stderr" },
	} {
		want := mustParseShell(t, "-n 4 a").Job
		change(&want)
		if diff := cmp.Diff(want, mustParseShell(t, line+" -n 4 a").Job, cmpopts.IgnoreFields(spec.App{}, "Env")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}

func TestWhatChangesNothingOnOneHost(t *testing.T) {
	want := mustParseShell(t, "a")
	for _, line := range []string{
		"--oversubscribe --allow-run-as-root --mca btl self,vader --prtemca a b --prefix /opt",
		"-demux poll -topolib hwloc -profile -exitinfo -enable-hostname-propagation -initial-errhandler MPI_ERRORS_ARE_FATAL",
		"-f HYDRA_USE_LOCALHOST",
		"-usize 3 -usize INFINITE -disable-auto-cleanup -enable-auto-cleanup",
		"NO_COLOR= HYDRA_DEBUG=0 MPIEXEC_TIMEOUT=-1 HYDRA_HOST_FILE=",
		"HYDRA_LAUNCHER=slurm -launcher ssh",
		"SLURM_JOB_NUM_NODES=1 NHOSTS=2 LSB_MCPU_HOSTS='a 4'",
		"SLURM_JOB_NUM_NODES=2 -rmk user",
	} {
		if diff := cmp.Diff(want, mustParseShell(t, line+" a"), cmpopts.IgnoreFields(spec.App{}, "Env", "Given")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}

func TestEachProgramKnowsTheVariablesThatOptionsSet(t *testing.T) {
	var got [][]string
	for _, app := range mustParseShell(t, "DISPLAY=:0 TMPDIR=/t -genv DISPLAY :0 -env A 1 a : b").Job.Apps {
		got = append(got, app.Whole().Given)
	}
	if diff := cmp.Diff([][]string{{"DISPLAY", "A"}, {"DISPLAY"}}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// checkErrors wants each command to fail with one line that holds the given text.
func checkErrors(t *testing.T, cases map[string]string) {
	t.Helper()
	for line, want := range cases {
		_, err := parseShell(t, line)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\n got %v\nwant %s", line, err, want)
		}
	}
}

func TestUsageErrors(t *testing.T) {
	checkErrors(t, map[string]string{
		"":                     "no program was given",
		"-n 2 --":              "no program was given",
		": a":                  "no program was given before the colon",
		"a : -n 2":             "no program was given after the colon",
		"-n 2 '' x":            "the program's name is an empty word",
		"-n":                   "-n needs N",
		"-H":                   "-H needs HOST",
		"-genv A":              "-genv needs NAME VALUE",
		"-l=1 a":               "-l takes no value",
		"-n 2x a":              "-n 2x: not a whole number",
		"-n= a":                "-n '': not a whole number",
		"-ppn 0 a":             "-ppn 0: not a whole number",
		"-n 1048576 a : b":     "1048577 ranks are more than the limit",
		"-genv =1 a":           "-genv =1: the variable has no name",
		"-x '' a":              "-x '': the variable has no name",
		"-genvlist A=1 a":      "names only",
		"-wdir '' a":           "-wdir '': the name is empty",
		"-nameserver=h a":      "not HOST:PORT",
		"-usize lots a":        "SYSTEM or INFINITE",
		"-pmi_args x i k y":    "-pmi_args x i k y: not a whole number",
		"-pmi_args 1 i k 1 a":  "-pmi_args takes no program",
		"-outfile o.%x a":      "%x is not one of the codes",
		"-prepend-pattern % a": "% is not one of the codes",
		"--output bold a":      "bold is not tag",
		"-tee a":               "-tee needs -outfile-pattern",

		"-s 2 a : b":                     "-s 2: there is no rank 2; the job's last is 1",
		"-output-from 0-5 a":             "-output-from 0-5: there is no rank 5",
		"-stdin 0-99999999999 a":         "there is no rank 99999999999",
		"-stdin -1 a":                    "-stdin -1: not all, none, or ranks",
		"-stdin 2-1 a":                   "-stdin 2-1: not all, none, or ranks",
		"-interactive -stdin all -n 2 a": "-stdin all gives it to 2",
		"-panes 2 -n 2 a":                "-panes 2: there is no rank 2",
		"-panes gdb a":                   "not all, none, or ranks",
		"-panes 1 -stdin all -n 2 a":     "rank 1 cannot read stdin",
		"-panes all -interactive a":      "rank 0 has its keys from its pane",
		"-interactive -stdin none a":     "-stdin none gives it to 0",

		"-tiemout 1 a":                 "unknown option -tiemout; did you mean -timeout?",
		"--oversub a":                  "did you mean -oversubscribe?",
		"-np4 a":                       "did you mean -np?",
		"-bad a":                       "unknown option -bad; see mpiexec -help",
		"-z a":                         "unknown option -z; see mpiexec -help",
		"- a":                          "unknown option -; see mpiexec -help",
		"-" + strings.Repeat("q", 999): "qqq...; see mpiexec -help",

		"MPIEXEC_TIMEOUT=soon a":     "MPIEXEC_TIMEOUT=soon: not a time",
		"HYDRA_DEBUG=perhaps a":      "HYDRA_DEBUG=perhaps: not 1 or 0",
		"MUSTER_OPTIONS='-n x' a":    "MUSTER_OPTIONS: -n x: not a whole number",
		"MUSTER_OPTIONS=-n 2 a":      "MUSTER_OPTIONS: -n needs N",
		"MUSTER_OPTIONS='-l b' a":    "MUSTER_OPTIONS: b is not an option",
		`MUSTER_OPTIONS='-wdir "' a`: `MUSTER_OPTIONS: the quote " is not closed`,
	})
}
