package libpmi_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func blocksOfThePage(t *testing.T, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readFile(t, "../docs/libraries.md"), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("the page has no block of %s", language)
	}
	return blocks
}

func TestThePageShowsTheExamplesAsTheyAre(t *testing.T) {
	for language, path := range map[string]string{"c": "../examples/neighbours/c/neighbours.c", "go": "../examples/neighbours/main.go"} {
		if !slices.Contains(blocksOfThePage(t, language), readFile(t, path)) {
			t.Errorf("docs/libraries.md differs from %s", path)
		}
	}
}

// The commands run at the top of the source tree, after an install. Ranks print in any order.
func TestThePagesCommandsPrintWhatItSays(t *testing.T) {
	prefix := installInPrefix(t)
	testenv.RequireTool(t, "pkg-config")
	testenv.RequireTool(t, "cc")
	t.Setenv("PATH", prefix+"/bin:"+os.Getenv("PATH"))
	t.Setenv("PKG_CONFIG_PATH", prefix+"/lib/pkgconfig")
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("GOFLAGS", "-buildvcs=false")
	scratch := t.TempDir()
	for _, block := range blocksOfThePage(t, "console") {
		commands, want := "set -e; cd ..\n", []string(nil)
		for line := range strings.Lines(block) {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				commands += strings.ReplaceAll(command, "/tmp/", scratch+"/")
			} else {
				want = append(want, line)
			}
		}
		got := slices.Sorted(strings.Lines(mustRun(t, "sh", "-c", commands)))
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("%sgot %q, want %q", commands, got, want)
		}
	}
}
