package program

import (
	"path/filepath"
	"slices"
	"strings"
)

// wrappers are the compiled programs, beside interpreters, that are known to run one that their arguments name.
var wrappers = strings.Fields(`env nice ionice chrt taskset numactl hwloc-bind setarch prlimit nohup setsid stdbuf time timeout
	unshare nsenter setpriv sudo flock xterm apptainer singularity gdb lldb rr strace ltrace valgrind perf nsys ncu compute-sanitizer`)

// runs reports whether a command is known to run the program that word names, as env does and ls does not.
func runs(command []string, word string, own, inner search) bool {
	isPrefix := func(word string) bool { // to a shell's command
		return strings.Contains(word, "=") || slices.Contains([]string{"exec", "command", "if", "then", "else", "do", "while", "until", "!", "{"}, word)
	}
	for len(command) > 0 && command[0] != word && isPrefix(command[0]) {
		command = command[1:]
	}
	if len(command) == 0 || command[0] == word {
		return len(command) > 0
	}
	arguments := command[1:]
	if launcher := slices.IndexFunc(arguments, IsLauncher); launcher >= 0 {
		arguments = arguments[:launcher]
	}
	return isWrapper(command[0], own) && slices.ContainsFunc(arguments, func(arg string) bool {
		return arg == word || slices.ContainsFunc(splitAt(arg, "\n;&|()"), func(part string) bool {
			return runs(splitAt(part, " \t<>'\""), word, inner, inner)
		})
	})
}

// IsLauncher knows the programs that run the rest of their command as a job of its own.
func IsLauncher(word string) bool {
	name, _, _ := strings.Cut(filepath.Base(word), ".") // as in mpiexec.hydra
	return slices.Contains([]string{"mpiexec", "mpirun", "muster", "orterun", "prterun", "oshrun", "srun"}, name)
}

// isWrapper takes any script for one, but for ldd, which users put before a program just to look at it.
func isWrapper(word string, programs search) bool {
	name := filepath.Base(word)
	return isInterpreter(name) || slices.Contains(wrappers, name) || (name != "ldd" && !IsLauncher(name) && strings.HasPrefix(head(programs.fullPath(word)), "#!"))
}

func splitAt(text, breaks string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(breaks, r) })
}
