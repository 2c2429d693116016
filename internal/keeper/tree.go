package keeper

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// adoptOrphans makes this process a subreaper. Older releases of qemu-user have no such thing, and jobs run there without it.
func adoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("cannot adopt the job's orphans: prctl(PR_SET_CHILD_SUBREAPER): %w", err)
	}
	return nil
}

// descendants returns the processes below root, less those that are spared and all below them. Spared may be nil.
func descendants(root int, spared func(sys.Process) bool) []sys.Process {
	return sys.ReadFamily(spared).Take(root)
}

func summarize(found []sys.Process) Processes {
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
