package sys

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// A Census follows the processes of the host. It is for looking again and again: unlike [ReadFamily] it
// reads each process only once, and so keeps an orphan with the parent that it had then. The zero value is ready for use.
type Census struct {
	known map[int]Process
}

// Family returns the processes that there are now. The first call takes those with a number below oldest to be of no interest.
func (c *Census) Family(oldest int) Family {
	if !ownsProc() {
		return nil
	}
	pids, _ := NumbersIn("/proc") // with none, nothing is seen
	earlier := c.known
	c.known = make(map[int]Process, len(pids))
	family := Family{}
	for _, pid := range pids {
		p, isKnown := earlier[pid]
		if !isKnown && (earlier != nil || pid >= oldest) {
			p, _ = ReadProcess(pid)
		}
		c.known[pid] = p
		if p.PID != 0 {
			family[p.Parent] = append(family[p.Parent], p)
		}
	}
	return family
}

// InitialEnvironment returns the variables that a process's program was started with. It reports false for another user's
// process, and for one that has written over them, as programs do to change their title.
func InitialEnvironment(pid int) (env spec.Env, ok bool) {
	block, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if err != nil || len(block) == 0 {
		return nil, err == nil
	}
	for entry := range strings.SplitSeq(string(bytes.TrimSuffix(block, []byte{0})), "\x00") {
		if !strings.Contains(entry, "=") {
			return nil, false
		}
		env = append(env, entry)
	}
	return env, true
}

// IsCutOffFrom reports whether a process is known to be in a network namespace where nothing listens at the port of a
// loopback address. The namespace's number alone does not tell, since gVisor makes up one for each process.
func IsCutOffFrom(pid int, address netip.AddrPort) bool {
	ours, ourErr := os.Readlink("/proc/self/ns/net")
	theirs, theirErr := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
	if ourErr != nil || theirErr != nil || ours == theirs {
		return false
	}
	sockets, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", pid))
	return err == nil && !bytes.Contains(sockets, fmt.Appendf(nil, ":%04X 00000000:0000 ", address.Port()))
}
