package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	mpiexecPackage = "github.com/muster/muster/cmd/mpiexec"
	pmiservPackage = "github.com/muster/muster/cmd/pmiserv"
	helperPackage  = "github.com/muster/muster/cmd/muster-pmix"
)

var (
	buildDir string   // Main makes and removes this folder.
	builds   sync.Map // builds maps an import path to the func() error that builds it once.
)

// Mpiexec returns the path of the project's mpiexec. See [Build].
func Mpiexec(t testing.TB) string {
	t.Helper()
	return Build(t, mpiexecPackage)
}

// Pmiserv returns the path of the project's pmiserv, which is beside its mpiexec.
func Pmiserv(t testing.TB) string {
	t.Helper()
	return Build(t, pmiservPackage)
}

// PMIxHelper returns the path of the project's muster-pmix, which is beside its mpiexec, or calls [Missing].
func PMIxHelper(t testing.TB) string {
	t.Helper()
	RequireTool(t, "cc")
	flags, err := exec.Command(RequireTool(t, "pkg-config"), "--cflags", "pmix").Output()
	if err != nil {
		Missing(t, "needs OpenPMIx's headers (libpmix-dev), which are not installed")
	}
	return buildWith(t, helperPackage, "CGO_ENABLED=1", "CGO_CFLAGS=-O2 "+strings.TrimSpace(string(flags)))
}

// Build compiles a main package of this module, once for all tests, and returns the path of a program that any user
// may run. The program has the race detector if the tests do, and is static otherwise. The tests must run under [Main].
func Build(t testing.TB, importPath string) string {
	t.Helper()
	return buildWith(t, importPath)
}

func buildWith(t testing.TB, importPath string, env ...string) string {
	t.Helper()
	if buildDir == "" {
		t.Fatal("testenv.Build needs a TestMain that calls testenv.Main")
	}
	program := filepath.Join(buildDir, path.Base(importPath))
	build, _ := builds.LoadOrStore(importPath, sync.OnceValue(func() error { return compile(importPath, program, env) }))
	if err := build.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return program
}

// BuildDir returns a folder for what the tests of a package build once and share. [Main] removes it.
func BuildDir() string { return buildDir }

// Race reports whether the tests, and so the programs from [Build], have the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func compile(importPath, program string, env []string) error {
	race, cgo := "-race=false", "CGO_ENABLED=0"
	if Race() {
		race, cgo = "-race", "CGO_ENABLED=1"
	}
	build := exec.Command("go", "build", race, "-buildvcs=false", "-ldflags=-w", "-tags=pmix", "-o", program, importPath)
	build.Dir, build.Env = packageDir, slices.Concat(os.Environ(), []string{cgo}, env)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", importPath, err, output)
	}
	return os.Chmod(program, 0o755)
}

func prepareBuilds() (err error) {
	// Left alone, the race detector lets a program run on after a race, and adds a second to every exit.
	if err := os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0 "+os.Getenv("GORACE")); err != nil {
		return err
	}
	if errPackageDir != nil {
		return errPackageDir
	}
	buildDir, err = os.MkdirTemp("", "muster-test-")
	if err != nil {
		return err
	}
	return os.Chmod(buildDir, 0o755)
}

// fetchModules downloads what the commands need and the package under test does not, while there is still a network.
func fetchModules() {
	_ = exec.Command("go", "list", "-deps", mpiexecPackage, pmiservPackage).Run() // If this fails, the build that lacks a module says so.
}
