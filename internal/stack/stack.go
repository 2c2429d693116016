// Package stack takes a rank's backtrace with eu-stack or gdb, and makes it short enough to compare with other ranks'.
// The calls within a Python interpreter come from py-spy.
//
// It stops the rank for as long as the tool runs, and changes nothing else in it. [Take] blocks, so it is not for a loop.
package stack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/sys"
)

const (
	maxFrames = 256
	patience  = 20 * time.Second // patience is how long each tool has for one process.
)

// A Trace is the backtrace of a rank's main thread.
type Trace struct {
	Calls []string // outermost first
	Note  string   // why Python's own calls are missing, if they are
}

// Take traces a rank. The rank comes first among its processes, and the nearest of the others next. It blocks.
func Take(ctx context.Context, processes []sys.Process, supervisor *sys.Supervisor) (Trace, error) {
	pid := processToTrace(processes)
	frames, err := nativeFrames(ctx, pid, supervisor)
	if err != nil && runsPython(pid) {
		return pythonOnly(ctx, pid, supervisor, err)
	}
	if err != nil {
		return Trace{}, err
	}
	if parts, isPython := splitAtInterpreter(frames); isPython {
		return parts.around(pythonCalls(ctx, pid, supervisor)), nil
	}
	return Trace{Calls: names(frames)}, nil
}

// nativeFrames returns at least one frame, or an error.
func nativeFrames(ctx context.Context, pid int, supervisor *sys.Supervisor) ([]frame, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	command := traceCommand(ctx, pid)
	if command == nil {
		return nil, errors.New("neither eu-stack nor gdb is installed (elfutils has the first)")
	}
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	err := run(command, supervisor)
	if frames := shorten(parse(output.String())); len(frames) > 0 {
		return frames, nil // The status is ignored, since both tools often fail at the outermost frame.
	}
	return nil, explain(ctx, output.String(), errors.Join(errors.New(command.Args[0]+" showed none"), err))
}

func run(tool *exec.Cmd, supervisor *sys.Supervisor) error {
	tool.WaitDelay = time.Second
	tool.Env = append(os.Environ(), "DEBUGINFOD_URLS=", "LC_ALL=C") // eu-stack and gdb would look for symbols on the network.
	tool.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	wait, err := supervisor.Start(tool)
	if err != nil {
		return err
	}
	return wait()
}

// explain says why a tool has given no stack, from its complaint if it has made one.
func explain(ctx context.Context, complaint string, otherwise error) error {
	line, _, _ := strings.Cut(strings.TrimSpace(complaint), "\n")
	switch {
	case ctx.Err() != nil:
		return errors.New("there was not enough time")
	case strings.Contains(complaint, "Operation not permitted"):
		return errors.New("tracing is not permitted: another debugger is attached, or the job needs -debuggable")
	case line != "":
		return fmt.Errorf("%.200s", line)
	}
	return otherwise
}

// traceCommand prefers eu-stack, which takes a small part of gdb's time.
func traceCommand(ctx context.Context, pid int) *exec.Cmd {
	number, frames := strconv.Itoa(pid), strconv.Itoa(maxFrames)
	for _, args := range [][]string{
		{"eu-stack", "-1", "--module", "-n", frames, "-p", number},
		{"gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set width 0", "-iex", "set print frame-arguments none",
			"-p", number, "-ex", "backtrace " + frames},
	} {
		if command := exec.CommandContext(ctx, args[0], args[1:]...); command.Err == nil {
			return command
		}
	}
	return nil
}

// processToTrace looks past a wrapper: for the process that has loaded MPI, or else for the first that is no known wrapper.
func processToTrace(processes []sys.Process) (pid int) {
	wrappers := []string{"sh", "bash", "dash", "zsh", "ksh", "time", "timeout", "bwrap", "micromamba", "uv"}
	for _, p := range processes {
		if sys.HasLoaded(p.PID, "libmpi") {
			return p.PID
		}
	}
	for _, p := range processes {
		if !p.IsZombie() && !slices.Contains(wrappers, p.Name) {
			return p.PID
		}
	}
	return processes[0].PID
}

// A frame is one call. Its function or its file is empty if it is unknown.
type frame struct{ function, file string }

func (f frame) name() string {
	switch {
	case strings.HasPrefix(strings.ToUpper(f.function), "PMPI_"): // This is the profiling name of the same function.
		return f.function[1:]
	case f.function == "ompi_mpi_finalize": // Open MPI's MPI_Finalize jumps there, and leaves no frame of its own.
		return "MPI_Finalize"
	case f.function != "":
		return f.function
	case f.file != "":
		return "[" + f.file + "]"
	}
	return "?"
}

// parse reads either tool's lines, which come innermost first:
//
//	#1  0x00007f2b in solve () from /lib/libx.so
//	#1  0x00007f2b solve - /lib/libx.so
func parse(text string) (frames []frame) {
	head := regexp.MustCompile(`^#\d+\s+(?:0x[0-9a-f]+\s+)?(?:in )?`)
	for line := range strings.Lines(text) {
		prefix := head.FindString(line)
		if prefix == "" {
			continue
		}
		rest := " " + strings.TrimSpace(line[len(prefix):])
		function, file, found := strings.Cut(rest, " - ")
		if !found {
			function, file, _ = strings.Cut(rest, " from ")
		}
		function, _, _ = strings.Cut(strings.ReplaceAll(function, "(anonymous namespace)::", ""), "(")
		function, _, _ = strings.Cut(function, "@")
		frames = append(frames, frame{strings.Trim(function, " ?"), file[strings.LastIndexByte(file, '/')+1:]})
	}
	slices.Reverse(frames)
	return frames
}

// shorten starts at main, and ends at the call of MPI or PMI: a rank that spins in there is somewhere else each time.
func shorten(frames []frame) []frame {
	if at := slices.IndexFunc(frames, func(f frame) bool { return f.function == "main" }); at >= 0 {
		frames = frames[at:]
	}
	if at := slices.IndexFunc(frames, frame.isMPI); at >= 0 {
		frames = frames[:at+1]
	}
	return frames
}

func (f frame) isMPI() bool {
	name := f.name()
	return strings.HasPrefix(f.file, "libmpi") || strings.HasPrefix(name, "MPI_") || strings.HasPrefix(name, "PMI_") || strings.HasPrefix(name, "PMI2_")
}

// names shows a function that calls itself once.
func names(frames []frame) (calls []string) {
	for _, f := range frames {
		calls = append(calls, fmt.Sprintf("%.100s", f.name()))
	}
	return slices.Compact(calls)
}
