package stack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/sys"
)

// interpreterCall stands for all the interpreter's frames when Python's own calls are not known.
const interpreterCall = "[python]"

// These patterns are compiled only when a stack is taken, which most jobs never do.
const (
	interpreterFile = `^(lib)?python[0-9.]*[dmt]*(\.so[0-9.]*)?$`
	// gdb names no file for a function of the program itself, or for one that has debug information.
	interpreterFunction = `^_?Py([A-Z][A-Za-z]*)?_|^__pyx_\w*mpi4py`
	mpi4pyFile          = `^MPI\..*so$`
)

var errNoPySpy = errors.New("to see Python's own functions, install py-spy on the ranks' hosts (pip install py-spy)")

// A pythonStack is a native stack without the interpreter's frames, and without any that are between two of those.
type pythonStack struct {
	outer     []frame // of a program that embeds the interpreter
	inner     []frame // that Python has called
	isExiting bool    // The script has ended, so there may be no Python calls left to show.
}

// splitAtInterpreter takes mpi4py for a part of the interpreter, since the script's line and the call of MPI say it all.
func splitAtInterpreter(frames []frame) (parts pythonStack, isPython bool) {
	file, function := regexp.MustCompile(interpreterFile+"|"+mpi4pyFile), regexp.MustCompile(interpreterFunction)
	first, last := -1, -1
	for i, f := range frames {
		if file.MatchString(f.file) || function.MatchString(f.function) {
			last = i
			if first < 0 {
				first = i
			}
		}
	}
	if first < 0 {
		return parts, false
	}
	calls := func(part string) bool {
		return slices.ContainsFunc(frames, func(f frame) bool { return strings.Contains(f.function, part) })
	}
	if !calls("Py_BytesMain") && !calls("Py_RunMain") { // Before those, there is only the start of the python command.
		parts.outer = frames[:first]
	}
	parts.inner, parts.isExiting = frames[last+1:], calls("Py_Finalize")
	for len(parts.inner) > 0 && parts.inner[0] == (frame{}) { // This is how gdb shows a stripped interpreter's own functions.
		parts.inner = parts.inner[1:]
	}
	return parts, true
}

// around puts the result of [pythonCalls] where the interpreter was.
func (s pythonStack) around(calls []string, err error) (trace Trace) {
	if len(calls) == 0 {
		calls = []string{interpreterCall}
	}
	if err != nil && !s.isExiting {
		trace.Note = err.Error()
	}
	trace.Calls = slices.Concat(names(s.outer), calls, names(s.inner))
	return trace
}

// pythonOnly is the trace of a process that has no native stack, for the given reason. That stands if py-spy fails too.
func pythonOnly(ctx context.Context, pid int, supervisor *sys.Supervisor, noNativeStack error) (Trace, error) {
	switch calls, err := pythonCalls(ctx, pid, supervisor); {
	case len(calls) > 0:
		return Trace{Calls: calls}, nil
	case errors.Is(err, errNoPySpy):
		return Trace{Note: err.Error()}, noNativeStack
	}
	return Trace{}, noNativeStack
}

func runsPython(pid int) bool {
	return regexp.MustCompile(interpreterFile).MatchString(filepath.Base(programOf(pid))) || sys.HasLoaded(pid, "libpython")
}

// programOf returns "" for a process that has gone.
func programOf(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return path
}

// pythonCalls returns those of the main thread, outermost first.
func pythonCalls(ctx context.Context, pid int, supervisor *sys.Supervisor) ([]string, error) {
	tool := findPySpy(pid)
	if tool == "" {
		return nil, errNoPySpy
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var output, complaint bytes.Buffer
	command := exec.CommandContext(ctx, tool, "dump", "--json", "--pid", strconv.Itoa(pid))
	command.Stdout, command.Stderr = &output, &complaint
	var threads []pythonThread
	if err := cmp.Or(run(command, supervisor), json.Unmarshal(output.Bytes(), &threads)); err != nil {
		return nil, fmt.Errorf("py-spy has failed: %w", explain(ctx, complaint.String(), err))
	}
	return mainThread(threads, pid).calls(), nil
}

// findPySpy looks where pip or conda would have put it for the rank's interpreter, and on the rank's PATH and our own.
// An agent's PATH is that of a login, which has seldom activated the rank's environment. It returns "" if there is none.
func findPySpy(pid int) string {
	var candidates []string
	for _, folder := range programFolders(pid) {
		if filepath.IsAbs(folder) { // In a container, the same name may mean another folder than it does here.
			candidates = append(candidates, fmt.Sprintf("/proc/%d/root%s/py-spy", pid, folder))
		}
	}
	for _, candidate := range append(candidates, "py-spy") {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// programFolders returns those of a process's own program and of its PATH. It leaves out what it cannot read.
func programFolders(pid int) []string {
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	invokedAs, _, _ := strings.Cut(string(arguments), "\x00") // In a venv, this is a link to a program elsewhere.
	if !filepath.IsAbs(invokedAs) && strings.Contains(invokedAs, "/") {
		workingFolder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
		invokedAs = filepath.Join(workingFolder, invokedAs)
	}
	env, _ := sys.InitialEnvironment(pid)
	path, _ := env.Lookup("PATH")
	return append([]string{filepath.Dir(invokedAs), filepath.Dir(programOf(pid))}, filepath.SplitList(path)...)
}

// A pythonThread is an entry of what py-spy dump --json prints.
type pythonThread struct {
	ID     int    `json:"os_thread_id"`
	Name   string `json:"thread_name"`
	Frames []struct {
		Function string `json:"name"`
		File     string `json:"filename"`
		Short    string `json:"short_filename"` // the path from the top of its package
		Line     int    `json:"line"`
	} `json:"frames"` // innermost first
}

// mainThread does not rely on the id alone, which is missing or different for some interpreters and in a container.
// The interpreter lists its oldest thread last.
func mainThread(threads []pythonThread, pid int) (main pythonThread) {
	for _, main = range threads {
		if main.ID == pid || main.Name == "MainThread" {
			break
		}
	}
	return main
}

func (t pythonThread) calls() (calls []string) {
	for _, f := range t.Frames {
		if strings.HasPrefix(f.File, "<frozen importlib.") { // Python's tracebacks leave these out too. Each import adds six or more.
			continue
		}
		calls = append(calls, fmt.Sprintf("%.100s (%.100s:%d)", f.Function, cmp.Or(f.Short, filepath.Base(f.File)), f.Line))
	}
	calls = slices.Compact(calls)
	calls = calls[:min(len(calls), maxFrames)]
	slices.Reverse(calls)
	return calls
}
