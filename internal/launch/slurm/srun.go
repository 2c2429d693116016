package slurm

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// An srun is one job step.
type srun struct {
	process *os.Process
	input   io.WriteCloser
	lines   chan string   // its stdout and stderr, which must be read until this is closed
	ended   chan struct{} // closed when it has been reaped
	outcome error         // after that
}

// srunCommand runs a task once on each node, with all that the job holds there, beside any other step.
func srunCommand(cluster spec.Cluster, p party, task []string) *exec.Cmd {
	isExternal := p.component == "" // In 26.05 such a step gets no GPUs in any but the first component.
	if !isExternal {
		cluster.Args = slices.DeleteFunc(slices.Clone(cluster.Args), func(arg string) bool { return arg == externalLauncher })
	}
	command := exec.Command(cmp.Or(cluster.Exec, "srun"), slices.Concat(p.options(), []string{
		"--ntasks-per-node=1", "--overlap", "--whole", "--cpu-bind=none",
		"--mem=0",                          // all of the job's, and none is taken from other steps, as it would be in 21.08
		"--kill-on-bad-exit=0", "--wait=0", // what one agent's end means is for the job to decide
		"--mpi=none", "--export=ALL", "--job-name=muster",
	}, cluster.Args, task)...)
	command.Env = srunEnv(os.Environ(), isExternal)
	// In our group it would take Ctrl-C for itself. Slurm ends the tasks of an srun that is killed.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return command
}

func startSrun(command *exec.Cmd, supervisor *sys.Supervisor) (*srun, error) {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	output, theirOutput, err := os.Pipe()
	if err != nil {
		input.Close()
		return nil, err
	}
	defer theirOutput.Close()
	command.Stdin, command.Stdout, command.Stderr = theirInput, theirOutput, theirOutput

	wait, err := supervisor.Start(command)
	if err != nil {
		input.Close()
		output.Close()
		return nil, launch.OwnFault(cannotRun(command.Args[0], err))
	}
	s := &srun{process: command.Process, input: input, lines: make(chan string), ended: make(chan struct{})}
	go func() {
		s.outcome = wait()
		close(s.ended)
	}()
	go s.readLines(output)
	return s, nil
}

func cannotRun(program string, err error) error {
	advice := ""
	if _, noSSH := exec.LookPath("ssh"); errors.Is(err, exec.ErrNotFound) && noSSH == nil { // as in a container
		advice = "; -launcher ssh reaches the hosts without it"
	}
	return fmt.Errorf("cannot run %s: %w%s", program, cmp.Or(errors.Unwrap(err), err), advice)
}

func (s *srun) readLines(output *os.File) {
	defer close(s.lines)
	defer output.Close()
	reader := bufio.NewReader(output)
	for {
		line, _, err := reader.ReadLine() // a long one comes in pieces
		if err != nil {
			<-s.ended
			return
		}
		s.lines <- string(line)
	}
}

// passOn shows what the agents and Slurm's daemons still have to say, such as that the time limit has come. What srun
// itself says of an agent's end, the job says better.
func (s *srun) passOn(to io.Writer) {
	for line := range s.lines {
		if !strings.HasPrefix(line, "srun: ") && !isHarmless(line) {
			_, _ = fmt.Fprintln(to, console.Printable(line)) // there is nobody else to tell
		}
	}
}

// isHarmless knows that a node which lacks our working directory runs the agent all the same.
func isHarmless(line string) bool {
	return strings.TrimSpace(line) == "" || strings.Contains(line, "couldn't chdir")
}

// kill spares the rest of srun's group: a child of its own is what has Slurm end the step.
func (s *srun) kill() { _ = s.process.Kill() } // it may have ended
