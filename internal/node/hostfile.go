package node

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// withHosts reads the hosts that a spawn's info keys name. The job does no I/O, and a file may be on this host alone.
func (n *Node) withHosts(request msg.Spawn) msg.Spawn {
	g := n.groups[request.Group]
	dir := g.Apps[spec.AppNumbers(g.Apps, []int{request.Rank})[0]].Dir
	entries := 0
	for i, command := range request.Commands {
		hosts, err := spawnHosts(command.Info, dir)
		if entries += len(hosts); entries > spec.MaxHosts {
			err = fmt.Errorf("its host lists have more entries than the limit of %d", spec.MaxHosts)
		}
		if err != nil {
			return msg.Spawn{Proc: request.Proc, ID: request.ID, Refusal: err.Error()}
		}
		request.Commands[i].Hosts = hosts
	}
	return request
}

func spawnHosts(info map[string]string, dir string) ([]spec.Host, error) {
	if list := cmp.Or(info["host"], info["hosts"]); list != "" {
		return hostlist.Parse(list)
	}
	name := info["hostfile"]
	if name == "" {
		return nil, nil
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	if file, err := os.Stat(name); err == nil && !file.Mode().IsRegular() { // a pipe would block the loop
		return nil, fmt.Errorf("%s: not a regular file", name)
	}
	return hostlist.File{Name: name}.Read()
}
