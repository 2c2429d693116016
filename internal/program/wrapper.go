package program

import (
	"path/filepath"
	"slices"
	"strings"
)

// wrappers are the compiled programs, beside interpreters, that are known to run one that their arguments name.
const wrappers = `env nice ionice chrt taskset numactl hwloc-bind setarch prlimit nohup setsid stdbuf time timeout
	unshare nsenter setpriv sudo flock xterm apptainer singularity gdb lldb rr strace ltrace valgrind perf nsys ncu compute-sanitizer`

// runs reports whether a command is known to run the program that word names, as env does and ls does not. The command's
// own program is found by one search, and those of the commands within its arguments by the other.
func runs(command []string, word string, own, inner search) bool {
	for len(command) > 0 && command[0] != word && isShellPrefix(command[0]) {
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

// isShellPrefix reports whether a shell lets a word stand before the program of a command.
func isShellPrefix(word string) bool {
	return strings.Contains(word, "=") || slices.Contains([]string{"exec", "command", "if", "then", "else", "do", "while", "until", "!", "{"}, word)
}

// IsLauncher reports whether a word names a program that runs the rest of its command as a job of its own.
func IsLauncher(word string) bool {
	name, _, _ := strings.Cut(filepath.Base(word), ".") // An example is mpiexec.hydra.
	return slices.Contains([]string{"mpiexec", "mpirun", "muster", "orterun", "prterun", "oshrun", "srun"}, name)
}

// isWrapper takes any script for one, but for ldd, which users put before a program just to look at it.
func isWrapper(word string, programs search) bool {
	name := filepath.Base(word)
	if isInterpreter(name) || slices.Contains(strings.Fields(wrappers), name) {
		return true
	}
	if name == "ldd" || IsLauncher(name) {
		return false
	}
	_, isScript := interpreterLine(programs.fullPath(word))
	return isScript
}

func splitAt(text, breaks string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(breaks, r) })
}

// programWords returns the arguments that may name a program, and the paths within a command such as that of `sh -c`.
func programWords(args []string) (words []string) {
	const most = 64 // A program that is wrapped comes before its own long list of files.
	for _, arg := range args[:min(len(args), most)] {
		words = append(words, arg)
		for _, word := range splitAt(arg, " \t\n;&|<>()'\"") {
			if word != arg && strings.Contains(word, "/") {
				words = append(words, word)
			}
		}
	}
	return words[:min(len(words), most)]
}

// programInArgument returns the full path of the program that a word among the arguments names, or "".
func programInArgument(word string, programs search) string {
	if word == "" || word[0] == '-' {
		return ""
	}
	if strings.ContainsAny(word, " \n") && !strings.Contains(word, "/") {
		word = "./" + word // It is most likely a shell's command, and not worth a look in each folder of PATH.
	}
	return programs.fullPath(word)
}
