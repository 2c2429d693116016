// Package docs runs the examples of the manual.
package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	check(t, err)
	return string(text)
}

func pages(t *testing.T) []string {
	here, err := filepath.Glob("*.md")
	check(t, err)
	above, err := filepath.Glob("../*.md")
	check(t, err)
	return append(here, above...)
}

var exampleBlock = regexp.MustCompile("(?s)```(?:sh|console)\n(.*?)```")

// TestTheExamplesOverSSH runs each block of commands on a cluster of its own. testdata/scenes.txtar says how.
func TestTheExamplesOverSSH(t *testing.T) {
	scenes, err := txtar.ParseFile("testdata/scenes.txtar")
	check(t, err)
	unused := slices.Clone(scenes.Files)
	for _, page := range pages(t) {
		for _, match := range exampleBlock.FindAllStringSubmatch(read(t, page), -1) {
			block, scene := match[1], "example"
			title := filepath.Base(page) + ": " + strings.TrimPrefix(block, "#!/bin/bash\n")
			fits := func(f txtar.File) bool { return strings.HasPrefix(title, f.Name) }
			if at := slices.IndexFunc(scenes.Files, fits); at >= 0 {
				scene, unused = string(scenes.Files[at].Data), slices.DeleteFunc(unused, fits)
			}
			if !strings.HasPrefix(scene, "# Not run") {
				t.Run(filepath.Base(page), func(t *testing.T) {
					t.Parallel()
					play(t, block, string(scenes.Comment)+scene)
				})
			}
		}
	}
	for _, scene := range unused {
		t.Errorf("no example starts with %q", scene.Name)
	}
}

func play(t *testing.T, block, script string) {
	command := testenv.Cluster{Nodes: 3, Slurm: forSlurm.MatchString(block)}.Command(t, "bash", "-c", script)
	provided := provide(t, block)
	root, err := filepath.Abs("..")
	check(t, err)
	testenv.Pmiserv(t)
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), "PATH="+filepath.Dir(testenv.Mpiexec(t))+":"+os.Getenv("PATH"),
		"ROOT="+root, "MUSTER_TEST_MPICC="+testenv.MPICC(t), "APP="+testenv.BuildMPI(t, "testdata/app.c"))
	command.Env = append(command.Env, provided...)
	check(t, os.WriteFile(command.Dir+"/block", []byte(block), 0o644))
	complaints, err := command.CombinedOutput()
	output, _ := os.ReadFile(command.Dir + "/output")
	if err != nil {
		t.Fatalf("%s%v\n%s%s", block, err, complaints, output)
	}
	block = read(t, command.Dir+"/block")
	if strings.HasPrefix(block, "$ ") && !shows(block, string(output)) {
		t.Errorf("the manual shows:\n%sbut the output is:\n%s", block, output)
	}
}

// provide returns the variables for what a block needs, or skips the test if something is missing.
func provide(t *testing.T, block string) (variables []string) {
	for _, word := range strings.Fields(block) {
		switch word {
		case "parallel", "cmake":
			testenv.RequireTool(t, word)
		case "-panes":
			testenv.RequireTool(t, "tmux")
		case "apptainer":
			testenv.Apptainer(t)
		case "mpi4py":
			testenv.PythonWithMPI(t)
		case "solve.py":
			testenv.PythonWithMPI(t)
			testenv.PySpy(t)
		case "go": // The scene has another home.
			folders, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
			check(t, err)
			cache, modules, _ := strings.Cut(strings.TrimSpace(string(folders)), "\n")
			variables = append(variables, "GOCACHE="+cache, "GOMODCACHE="+modules, "CGO_ENABLED=0")
		case "./heat":
			variables = append(variables, "HEAT="+testenv.Build(t, "github.com/muster/muster/examples/heat"))
		case "-torch":
			variables = append(variables, "PYTHON="+testenv.PyTorch(t))
		case "--job-name=gpus":
			variables = append(variables, "CLUSTER_GPUS=2")
		}
	}
	return variables
}

var forSlurm = regexp.MustCompile(`salloc|slurm:|#SBATCH`)

var (
	prompt = regexp.MustCompile(`^\w*\$ `)
	// Pids, ports, tickets, times and sizes differ from run to run. Three dots stand for anything.
	variable = regexp.MustCompile(`\b\d{4,}\b|\b\d[\d.m]*[sMG]\b|\.\.\.`)
)

// shows reports whether output is the block's lines, in any order, since ranks print in any order.
func shows(block, output string) bool {
	rest, elided := slices.Collect(strings.Lines(output)), false
	for line := range strings.Lines(block) {
		elided = elided || line == "...\n"
		if line == "...\n" || prompt.MatchString(line) {
			continue
		}
		var parts []string
		for _, fixed := range variable.Split(strings.Join(strings.Fields(line), " "), -1) {
			parts = append(parts, strings.ReplaceAll(regexp.QuoteMeta(fixed), " ", " +"))
		}
		at := slices.IndexFunc(rest, regexp.MustCompile(`^ *`+strings.Join(parts, `\S+`)+`\n$`).MatchString)
		if at < 0 {
			return false
		}
		rest = slices.Delete(rest, at, at+1)
	}
	return elided || len(rest) == 0
}
