package node

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

// removeLater has the files that match the patterns removed when a group is retired, or else when the job ends.
func (n *Node) removeLater(g *group, patterns ...string) {
	for _, pattern := range patterns {
		if n.keeper != nil && !slices.Contains(g.sharedFiles, pattern) {
			g.sharedFiles = append(g.sharedFiles, pattern)
			n.keeper.Remove(pattern, false)
		}
	}
}

// A memoryWatch tells a SIGKILL for lack of memory from any other.
type memoryWatch struct {
	kills     func() int
	accounted int
}

func (m *memoryWatch) begin(system sys.System) {
	if m.kills == nil {
		m.kills = system.OutOfMemoryKills()
		m.accounted = m.kills()
	}
}

// explains reports whether a kill that no other exit has accounted for can be the cause of this one.
func (m *memoryWatch) explains(exit msg.Exited) bool {
	killed := exit.Signal == unix.SIGKILL || exit.Code == msg.StatusSignalBase+int(unix.SIGKILL) // as a wrapper script has it
	if !killed || m.kills() <= m.accounted {
		return false
	}
	m.accounted++
	return true
}
