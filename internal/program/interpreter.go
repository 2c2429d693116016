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
	if version := strings.IndexAny(name, "0123456789"); version >= 0 { // as in python3.13t
		name = name[:version]
	}
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "python", "pypy", "julia", "R", "Rscript", "perl", "ruby"}, name)
}

// interpreterOf returns the program on a script's #! line, or else the script.
func interpreterOf(script string) string {
	line, _, _ := strings.Cut(head(script), "\n")
	if command, found := strings.CutPrefix(line, "#!"); found {
		for word := range strings.FieldsSeq(command) {
			return word
		}
	}
	return script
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

// installed returns an Open MPI that scripts or interpreters would find: in a prefix of theirs, one on PATH, or the system's.
func (s *linker) installed(loaders []string, env spec.Env) string {
	var bins, folders []string
	for _, program := range loaders {
		bins = append(bins, filepath.Dir(program))
		if target, err := filepath.EvalSymlinks(program); err == nil {
			bins = append(bins, filepath.Dir(target))
		}
	}
	path, _ := env.Lookup("PATH")
	for _, bin := range append(slices.Compact(bins), allWithin(s.dir, path)...) {
		folders = append(folders, filepath.Join(bin, "../lib"))
		if base := baseOfVenv(bin); base != "" {
			folders = append(folders, filepath.Join(base, "../lib"))
		}
	}
	return find(openMPI, append(folders, s.folders...))
}

// baseOfVenv returns the folder of the Python that a virtual environment was made from, whose libraries it uses.
func baseOfVenv(bin string) string {
	for line := range strings.Lines(head(filepath.Join(bin, "../pyvenv.cfg"))) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
