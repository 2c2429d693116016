package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

func (n *Node) revive(proc msg.Proc) {
	g := n.groups[proc.Group]
	if g == nil || g.ranks[proc.Rank] == nil || g.ranks[proc.Rank].running {
		return
	}
	dead := g.ranks[proc.Rank]
	r := &rank{node: n, group: g, proc: proc, app: dead.app, local: dead.local, seat: dead.seat}
	n.descriptors.take(r.streamCount() + r.connectionCount())
	g.ranks[proc.Rank], n.queue = r, append(n.queue, r)
	n.startSome()
}

// prepareCheckpoints makes the folder, and sees that ranks that have moved here will find in it what they have saved.
func (n *Node) prepareCheckpoints(g *group) error {
	dir := n.options.CheckpointDir
	if dir == "" {
		return nil
	}
	for _, proof := range g.Proofs {
		if _, err := os.Stat(filepath.Join(dir, proof.Name)); err != nil {
			return fmt.Errorf("the checkpoint directory %s is not shared with %s, so that host's ranks cannot move here", dir, proof.Host)
		}
	}
	err := cmp.Or(os.MkdirAll(dir, 0o777), sys.CheckWritable(dir))
	if err == nil && g.Marker != "" {
		err = leaveMarker(filepath.Join(dir, g.Marker))
	}
	if err != nil {
		return fmt.Errorf("cannot use the checkpoint directory %s: %w", dir, err)
	}
	return nil
}

// leaveMarker never opens what is there, which may be a link or a pipe of another user who can write to the folder.
func leaveMarker(name string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) { // as after a restart
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// RemoveMarkers removes a job's markers from its checkpoint folder.
func RemoveMarkers(dir, prefix string) {
	entries, _ := os.ReadDir(dir) // this host may never have made it
	for _, entry := range entries {
		if prefix != "" && strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // another host may have been quicker
		}
	}
}
