package program

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

func isInterpreter(name string) bool {
	if version := strings.IndexAny(name, "0123456789"); version >= 0 { // An example is python3.13t.
		name = name[:version]
	}
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "python", "pypy", "julia", "R", "Rscript", "perl", "ruby"}, name)
}

// interpreterOf returns the program on a script's #! line, or else the script.
func interpreterOf(script string) string {
	command, _ := interpreterLine(script)
	if words := strings.Fields(command); len(words) > 0 {
		return words[0]
	}
	return script
}

// interpreterLine returns what follows the #! of a script, up to the line feed.
func interpreterLine(path string) (command string, isScript bool) {
	line, _, _ := strings.Cut(head(path), "\n")
	if !strings.HasPrefix(line, "#!") {
		return "", false
	}
	return line[len("#!"):], true
}

// head returns the start of a file, or "" if it cannot be read.
func head(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<10))
	return string(text)
}

// installedOpenMPI returns an Open MPI that scripts or interpreters would find, or "". It looks in their own prefixes, then in
// those on PATH, and last in the linker's folders.
func installedOpenMPI(loaders []string, app spec.App, linkerFolders []string) string {
	var bins, folders []string
	for _, program := range loaders {
		bins = append(bins, filepath.Dir(program))
		if target, err := filepath.EvalSymlinks(program); err == nil {
			bins = append(bins, filepath.Dir(target))
		}
	}
	path, _ := app.Env.Lookup("PATH")
	for _, bin := range append(slices.Compact(bins), allWithin(app.Dir, path)...) {
		folders = append(folders, filepath.Join(bin, "../lib"))
		if base := baseOfVenv(bin); base != "" {
			folders = append(folders, filepath.Join(base, "../lib"))
		}
	}
	return findLibrary(openMPIName, append(folders, linkerFolders...))
}

// baseOfVenv returns the folder of the Python that a virtual environment was made from, whose libraries it uses.
func baseOfVenv(bin string) string { return venvSetting(bin, "home") }

// venvSetting returns the value of a key in the pyvenv.cfg above a folder, or "".
func venvSetting(bin, name string) string {
	for line := range strings.Lines(head(filepath.Join(bin, "../pyvenv.cfg"))) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
