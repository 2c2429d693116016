package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/kvs"
)

// lstopoPatience is how long ranks wait for lstopo before they are left to probe the hardware themselves.
const lstopoPatience = 10 * time.Second

// A topology is what hwloc's lstopo says of this host. MPICH's ranks would each probe the hardware without it, which
// the benchmark's mpi-hello shows. The nodes of a process share it.
type topology struct {
	probed  bool
	xml     []byte   // nil if it cannot be had
	folder  string   // for its files, which the first rank to ask can see
	waiting []func() // for lstopo, while it runs
}

// serveTopology answers a request for the name of a file with the topology.
func (n *Node) serveTopology(request msg.Request) {
	answer := func() {
		reply := msg.Answer{Proc: request.Proc, ID: request.ID, Pair: kvs.Pair{Value: n.needTopologyFile()}}
		if reply.Value == "" {
			reply.Failure = msg.NoKey
		}
		n.server.Answer(reply)
	}
	t := &n.topology
	if t.probed || n.options.NoTopology || n.keeper == nil { // without a keeper, the rank may be on another host
		n.IO.Defer(answer)
	} else if t.waiting = append(t.waiting, answer); len(t.waiting) == 1 {
		g := n.groups[request.Group]
		n.probeTopology(g.Apps[spec.AppNumbers(g.Apps, []int{request.Rank})[0]].Env, g.ranks[request.Rank].pid)
	}
}

func (n *Node) probeTopology(env spec.Env, rankPID int) {
	found := topology{probed: true}
	n.offLoop(lstopoPatience, func(ctx context.Context) {
		var err error
		if found.folder, err = folderSeenBy(rankPID); err == nil {
			found.xml, err = n.lstopo(ctx, env)
		}
		if err != nil {
			n.IO.Post(func() { n.log.Debug("no topology for the ranks", "error", err) })
		}
	}, func() {
		waiting := n.topology.waiting
		n.topology = found
		for _, answer := range waiting {
			answer()
		}
	})
}

// folderSeenBy asks all of a rank's processes, since its program may be in a container below it. It blocks.
func folderSeenBy(rankPID int) (string, error) {
	pids := []int{rankPID}
	for _, process := range sys.ReadFamily(nil).Take(rankPID) {
		pids = append(pids, process.PID)
	}
	folder, isShared := sys.ScratchFolder(pids...)
	if !isShared {
		return "", errors.New("the rank shares neither /dev/shm nor the temporary folder")
	}
	return folder, nil
}

// lstopo runs in the ranks' environment, so that their HWLOC_ variables count. It blocks.
func (p *Process) lstopo(ctx context.Context, env spec.Env) ([]byte, error) {
	path := program.FindTool(env, "lstopo-no-graphics", "lstopo")
	if path == "" {
		return nil, errors.New("lstopo is not on PATH")
	}
	var xml bytes.Buffer
	command := exec.CommandContext(ctx, path, "--whole-io", "--of", "xml", "-") // MPICH keeps all I/O devices too
	// That plugin connects to X displays. HWLOC_COMPONENTS would also leave it out, but overrides HWLOC_XMLFILE and the like.
	command.Env = env.WithDefault("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl")
	command.Stdout, command.WaitDelay = &xml, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
	command.Cancel = func() error { return sys.KillGroup(command.Process.Pid, unix.SIGKILL) }
	wait, err := p.Parent.Helpers.Start(command)
	if err == nil {
		err = wait()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case !bytes.Contains(xml.Bytes(), []byte(`<topology version="2.`)): // MPICH does not probe after a failed load
		return nil, fmt.Errorf("%s does not write the format of hwloc 2", path)
	}
	return xml.Bytes(), nil
}

// needTopologyFile returns "" if there can be none.
func (n *Node) needTopologyFile() string {
	if n.topologyFile != "" || n.topology.xml == nil || n.keeper == nil || n.ending.stage != active {
		return n.topologyFile
	}
	name := filepath.Join(n.topology.folder, "muster-hwloc-"+trust.NewName()+".xml")
	n.keeper.Remove(keeper.Literal(name), false)
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = file.Write(n.topology.xml)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		n.log.Debug("no topology for the ranks", "error", err)
		n.topology.xml = nil
		return ""
	}
	n.topologyFile = name
	return name
}
