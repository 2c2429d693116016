package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/internal/testenv"
)

// programs are the other roles of the test binary. Scripts find them on PATH, beside mpiexec.
var programs = map[string]func(args []string) error{
	"rank":  playRank,
	"limit": execLimited,
}

// statusBrokenProgram is the status of one of the programs when it fails. No script expects it.
const statusBrokenProgram = 99

func TestMain(m *testing.M) {
	name := filepath.Base(os.Args[0])
	program, found := programs[name]
	if !found {
		testenv.Main(m)
	} else if err := program(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(statusBrokenProgram)
	}
}

// TestScripts runs testdata/script. Its commands are listed in commands_test.go, and those of a rank in rank_test.go.
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/script", func(*testscript.Env) {})
}

func runScripts(t *testing.T, dir string, prepare func(*testscript.Env)) {
	bin := installPrograms(t)
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		Cmds:                commands,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			s := &session{t: env.T().(testing.TB), bin: bin, work: env.WorkDir, patience: patience}
			env.Values[sessionKey{}] = s
			env.Defer(s.killRemains)
			prepare(env)
			return nil
		},
	})
}

func TestMpiexecImportsNothingThatSlowsItsStart(t *testing.T) {
	t.Parallel()
	output, err := exec.Command("go", "list", "-buildvcs=false", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := strings.Fields(string(output))
	if !slices.Contains(imports, "github.com/muster/muster/wire") {
		t.Fatalf("these are not mpiexec's imports: %v", imports)
	}
	for _, costly := range []string{"net/http", "testing"} {
		if slices.Contains(imports, costly) {
			t.Errorf("mpiexec imports %s", costly)
		}
	}
}

// installPrograms returns a directory with mpiexec and the programs, which any user may run.
func installPrograms(t *testing.T) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	self, err := os.ReadFile("/proc/self/exe")
	must(err)
	bin := t.TempDir()
	must(os.Chmod(filepath.Dir(bin), 0o755))
	must(os.Chmod(bin, 0o755))
	must(os.WriteFile(filepath.Join(bin, "tests"), self, 0o755))
	must(os.Chmod(filepath.Join(bin, "tests"), 0o755))
	for name := range programs {
		must(os.Symlink("tests", filepath.Join(bin, name)))
	}
	must(os.Symlink(testenv.Mpiexec(t), filepath.Join(bin, "mpiexec")))
	return bin
}

const patience = testenv.Patience

var eventually = testenv.Eventually

// awaitFile waits for a file to hold a whole line, and returns its text without the last line feed.
func awaitFile(name string) (text string, err error) {
	err = eventually(func() error {
		data, err := os.ReadFile(name)
		var whole bool
		text, whole = strings.CutSuffix(string(data), "\n")
		if !whole && err == nil {
			return fmt.Errorf("%s holds no whole line", name)
		}
		return err
	})
	return text, err
}
