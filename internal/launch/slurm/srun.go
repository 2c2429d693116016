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
	"strconv"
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
func srunCommand(cluster spec.Cluster, nodes, task []string) *exec.Cmd {
	count := strconv.Itoa(len(nodes))
	command := exec.Command(cmp.Or(cluster.Exec, "srun"), slices.Concat([]string{
		"-N", count, "-n", count, "--nodelist=" + strings.Join(nodes, ","), "--ntasks-per-node=1",
		"--overlap", "--whole", "--cpu-bind=none",
		"--kill-on-bad-exit=0", "--wait=0", // what one agent's end means is for the job to decide
		"--mpi=none", "--export=ALL", "--job-name=muster",
	}, cluster.Args, task)...)
	command.Env = spec.Env(os.Environ()).WithoutOuterJob().Without(misleadsSrun)
	// In our group it would take Ctrl-C for itself. Slurm ends the tasks of an srun that is killed.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return command
}

// misleadsSrun reports whether srun would take a variable for an option that was meant for ranks, not for agents.
func misleadsSrun(name string) bool {
	switch name {
	case "SRUN_CPUS_PER_TASK", "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_HINT", "SLURM_THREADS_PER_CORE", "SLURM_MEM_BIND",
		"SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_NTASKS_PER_GPU", "SLURM_TRES_PER_TASK", "SLURM_CPUS_PER_GPU":
		return true // the agent would get one task's share of its node
	case "SLURM_DISTRIBUTION", "SLURM_HOSTFILE", "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET":
		return true // there might not be one agent on each node
	case "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_DEBUG":
		return true // the streams would be diverted or changed
	case "SLURM_BCAST", "SLURM_SEND_LIBS":
		return true // the shell would be copied
	}
	return false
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
		return nil, launch.OwnFault(fmt.Errorf("cannot run %s: %w", command.Args[0], cmp.Or(errors.Unwrap(err), err)))
	}
	s := &srun{process: command.Process, input: input, lines: make(chan string), ended: make(chan struct{})}
	go func() {
		s.outcome = wait()
		close(s.ended)
	}()
	go s.readLines(output)
	return s, nil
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
