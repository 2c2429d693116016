package node

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// readSpawnHosts reports a spawn with the hosts that its info keys name. The job does no I/O, and a file may be on this host
// alone. Relative names start from dir.
func readSpawnHosts(tasks *Tasks, request msg.Spawn, dir string, report func(msg.Report)) {
	namesFile := slices.ContainsFunc(request.Commands, func(command msg.Command) bool { return command.Info["hostfile"] != "" })
	if !namesFile {
		report(withHosts(request, dir))
		return
	}
	tasks.InTurn(func() { request = withHosts(request, dir) }, func() { report(request) })
}

func withHosts(request msg.Spawn, dir string) msg.Spawn {
	entries := 0
	for i, command := range request.Commands {
		hosts, err := spawnHosts(command.Info, dir)
		entries += len(hosts)
		if entries > spec.MaxHosts {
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
	if file, err := os.Stat(name); err == nil && !file.Mode().IsRegular() { // A pipe could block for ever.
		return nil, fmt.Errorf("%s: not a regular file", name)
	}
	return hostlist.File{Name: name}.Read()
}
