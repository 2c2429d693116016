package program

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// plainWrappers run a program with the same files, and with the same variables but for those that their arguments set.
const plainWrappers = `env nice ionice chrt taskset numactl hwloc-bind setarch prlimit nohup setsid stdbuf time timeout flock
	strace ltrace valgrind perf`

// unwrap returns the program that a command comes down to, and the app with that program's arguments and variables.
// The path is "" if it cannot be told.
func unwrap(path string, app spec.App) (string, spec.App) {
	const mostLayers = 8
	for range mostLayers {
		if slices.Contains(strings.Fields(plainWrappers), filepath.Base(path)) {
			path, app = wrappedProgram(filepath.Base(path), app)
		} else if line, isScript := interpreterLine(path); isScript && strings.TrimSpace(line) != "" {
			app.Args = strings.Fields(line)
			path = within(app.Dir, app.Args[0])
		} else {
			return path, app
		}
	}
	return "", app
}

// wrappedProgram returns the first program among a plain wrapper's arguments, or "".
func wrappedProgram(wrapper string, app spec.App) (string, spec.App) {
	for i, word := range app.Args[1:] {
		isOption := strings.HasPrefix(word, "-")
		if isOption && wrapper == "env" && word != "-S" { // The others remove variables, or change the folder.
			break
		}
		if name, value, isVariable := strings.Cut(word, "="); isVariable && !isOption {
			app.Env = app.Env.With(name, value)
		} else if path := programInArgument(word, wrapperSearch(app)); path != "" {
			app.Args = app.Args[1+i:]
			return path, app
		}
	}
	return "", app
}
