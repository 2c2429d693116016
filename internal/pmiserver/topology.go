package pmiserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// lstopoPatience is how long ranks wait for lstopo before they are left to probe the hardware themselves.
const lstopoPatience = 10 * time.Second

// A Topology is what hwloc's lstopo says of this host. MPICH's ranks would each probe the hardware without it, which
// the benchmark's start-8 shows. The nodes of a process share one.
type Topology struct {
	Supervisor *sys.Supervisor

	isProbed bool
	xml      []byte   // is nil if it cannot be had
	folder   string   // for its files, which the first rank to ask can see
	waiting  []func() // for lstopo, while it runs
}

// probe calls then once lstopo has been tried, in the surroundings of the first rank that has asked.
func (t *Topology) probe(core node.Core, r *node.Rank, then func()) {
	if t.isProbed {
		then()
		return
	}
	t.waiting = append(t.waiting, then)
	if len(t.waiting) > 1 {
		return
	}
	var folder string
	var xml []byte
	var err error
	pid, env := r.PID, r.Group.AppOf(r.Proc.Rank).Env
	core.Tasks.Go(lstopoPatience, func(ctx context.Context) {
		folder, err = folderSeenBy(pid)
		if err == nil {
			xml, err = lstopo(ctx, env, t.Supervisor)
		}
	}, func() {
		if err != nil {
			core.Log.Debug("no topology for the ranks", "error", err)
		}
		waiting := t.waiting
		t.isProbed, t.xml, t.folder, t.waiting = true, xml, folder, nil
		for _, then := range waiting {
			then()
		}
	})
}

// folderSeenBy asks all of a rank's processes, since its program may be in a container below it. It blocks.
func folderSeenBy(rankPID int) (string, error) {
	pids := []int{rankPID}
	for _, process := range sys.Descendants(rankPID) {
		pids = append(pids, process.PID)
	}
	folder, isShared := sys.ScratchFolder(pids...)
	if !isShared {
		return "", errors.New("the rank shares neither /dev/shm nor the temporary folder")
	}
	return folder, nil
}

// lstopo runs in the ranks' environment, so that their HWLOC_ variables count. It blocks.
func lstopo(ctx context.Context, env spec.Env, supervisor *sys.Supervisor) ([]byte, error) {
	path := program.FindTool(env, "lstopo-no-graphics", "lstopo")
	if path == "" {
		return nil, errors.New("lstopo is not on PATH")
	}
	var xml bytes.Buffer
	command := exec.CommandContext(ctx, path, "--whole-io", "--of", "xml", "-") // MPICH keeps all I/O devices too.
	// That plugin connects to X displays. HWLOC_COMPONENTS would also leave it out, but overrides HWLOC_XMLFILE and the like.
	command.Env = env.WithDefault("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl")
	command.Stdout, command.WaitDelay = &xml, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
	command.Cancel = func() error { return sys.KillGroup(command.Process.Pid, unix.SIGKILL) }
	wait, err := supervisor.Start(command)
	if err == nil {
		err = wait()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case !bytes.Contains(xml.Bytes(), []byte(`<topology version="2.`)): // MPICH does not probe after a failed load.
		return nil, fmt.Errorf("%s does not write the format of hwloc 2", path)
	}
	return xml.Bytes(), nil
}
