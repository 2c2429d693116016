package libpmi_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// TestFuzzSeeds links each target of libFuzzer with a main of its own, so that it needs no clang.
func TestFuzzSeeds(t *testing.T) {
	b := built(t)
	targets, _ := filepath.Glob("fuzz/*.c")
	objects, _ := filepath.Glob(b.dir + "/libpmi/*.o")
	objects = slices.DeleteFunc(objects, func(object string) bool { return strings.Contains(filepath.Base(object), "pmi") }) // the interfaces
	if len(targets) == 0 {
		t.Fatal("there is no target")
	}
	for _, target := range targets {
		name := strings.TrimSuffix(filepath.Base(target), ".c")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			replay := filepath.Join(t.TempDir(), name)
			mustRun(t, slices.Concat(compiler(), b.flags, []string{"-D_GNU_SOURCE", "-pthread", "-o", replay, target, "testdata/replay.c"}, objects)...)
			seeds, _ := filepath.Glob("fuzz/seeds/" + name + "/*")
			testenv.Launcher{replay}.Passes(t, max(len(seeds), 1), seeds...)
		})
	}
}
