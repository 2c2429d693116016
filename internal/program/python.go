package program

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

func isPython(path string) bool {
	name := filepath.Base(path)
	return isInterpreter(name) && (strings.HasPrefix(name, "python") || strings.HasPrefix(name, "pypy"))
}

// installationOfPython returns the MPI library of an interpreter's mpi4py. It does not work out the order of Python's
// search, so every mpi4py that is in reach must lead to the same library.
func installationOfPython(python string, app spec.App) (found Installation) {
	prefixes := prefixesOfPython(python)
	for _, folder := range packageFolders(prefixes, app) {
		for _, module := range filesStartingWith(filepath.Join(folder, "mpi4py"), "MPI.") {
			if !strings.HasSuffix(module, ".so") {
				continue
			}
			l := newLinker(app)
			for _, prefix := range slices.Backward(prefixes) { // A wheel has a module for each kind of MPI, and looks there for one.
				l.folders = slices.Insert(l.folders, 0, filepath.Join(prefix, "lib"))
			}
			switch next := installationLinkedBy(module, l, app); {
			case l.mpiFile == "":
			case next.Library == "", found.Library != "" && next.Library != found.Library:
				return Installation{}
			default:
				found = next
			}
		}
	}
	return found
}

// prefixesOfPython returns that of a virtual environment, if the interpreter is in one, and that of its installation, if
// its packages are in reach.
func prefixesOfPython(python string) []string {
	bin := filepath.Dir(python)
	base := baseOfVenv(bin)
	if base == "" {
		return []string{filepath.Join(realPath(python), "../..")}
	}
	prefixes := []string{filepath.Join(bin, "..")}
	if venvSetting(bin, "include-system-site-packages") == "true" {
		prefixes = append(prefixes, filepath.Join(base, ".."))
	}
	return prefixes
}

// packageFolders returns the folders in which a Python with those prefixes may find a package.
func packageFolders(prefixes []string, app spec.App) []string {
	list, _ := app.Env.Lookup("PYTHONPATH")
	folders := allWithin(app.Dir, list)
	if slices.Contains(prefixes, "/usr") {
		prefixes = append(slices.Clip(prefixes), "/usr/local")
	}
	if home, _ := app.Env.Lookup("HOME"); home != "" {
		prefixes = append(slices.Clip(prefixes), filepath.Join(home, ".local"))
	}
	for _, prefix := range prefixes {
		for _, lib := range []string{"lib", "lib64"} {
			for _, version := range filesStartingWith(filepath.Join(prefix, lib), "py") {
				folders = append(folders, filepath.Join(version, "site-packages"), filepath.Join(version, "dist-packages"))
			}
		}
	}
	return folders
}

// filesStartingWith returns the paths of the entries of a folder whose names start so.
func filesStartingWith(folder, start string) (paths []string) {
	entries, _ := os.ReadDir(folder) // Python finds nothing in a folder that cannot be read either.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), start) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}
