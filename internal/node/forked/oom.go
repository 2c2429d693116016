package forked

import (
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

// OOMKills tells a SIGKILL for lack of memory from any other. The nodes of a process share one, whose zero value is ready.
type OOMKills struct {
	kills     func() int
	accounted int
}

func (m *OOMKills) begin(system sys.System) {
	if m.kills == nil {
		m.kills = system.OutOfMemoryKills()
		m.accounted = m.kills()
	}
}

// explains reports whether a kill that no other exit has accounted for can be the cause of this one.
func (m *OOMKills) explains(exit msg.Exited) bool {
	killed := exit.Status() == msg.StatusSignalBase+int(unix.SIGKILL) // A wrapper script exits with that status.
	if !killed || m.kills() <= m.accounted {
		return false
	}
	m.accounted++
	return true
}
