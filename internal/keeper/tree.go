package keeper

import (
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/host"
)

// descendants returns the processes below root, less those that are spared and all below them. Spared may be nil.
func descendants(root int, spared func(host.Process) bool) []host.Process {
	return host.ReadFamily(spared).Take(root)
}

func summarize(found []host.Process) Processes {
	var summary Processes
	for _, p := range found {
		if p.State == 'Z' {
			continue
		}
		if summary.Count++; summary.Count == 1 {
			summary.Name, summary.PID = p.Name, p.PID
		}
	}
	return summary
}

func hasChildren() bool {
	return unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) == nil
}
