package remote

import (
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/sys"
)

const (
	maxComplaints      = 4 // lines; through a jump host, ssh follows the cause with three more
	maxComplaintLength = 300
)

// complaints is a login's stderr, of which it keeps what may explain a failure.
type complaints struct {
	mark string // the script's first line: what came before it was a banner, or the login's own noise

	mutex   sync.Mutex
	partial []byte
	fromSSH []string // OpenSSH ends its own lines with CRLF, and so they stand out from a banner's
	others  []string
	begun   bool
	crashed bool // the stacks that follow say less than the first line
}

func (c *complaints) Write(data []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, b := range data {
		if b == '\n' {
			c.add(string(c.partial))
			c.partial = c.partial[:0]
		} else if len(c.partial) < maxComplaintLength {
			c.partial = append(c.partial, b)
		}
	}
	return len(data), nil
}

func (c *complaints) add(raw string) {
	switch line := strings.TrimSpace(raw); {
	case line == c.mark:
		c.fromSSH, c.others, c.begun = nil, nil, true
	case c.crashed, line == "", strings.HasPrefix(line, "Warning: Permanently added"), strings.HasPrefix(line, "debug"):
	case c.begun && sys.LacksThreads(line):
		c.fromSSH, c.others, c.crashed = nil, []string{"its agent reached the host's limit of processes (ulimit -u or pids.max)"}, true
	case c.begun && sys.StartsCrash(line):
		c.fromSSH, c.others, c.crashed = nil, []string{line}, true
	case !c.begun && strings.HasSuffix(raw, "\r"):
		c.fromSSH = lastLines(c.fromSSH, line)
	default:
		c.others = lastLines(c.others, line)
	}
}

func lastLines(lines []string, line string) []string {
	if slices.Contains(lines, line) {
		return lines
	}
	return append(slices.Clone(lines[max(0, len(lines)+1-maxComplaints):]), line)
}

// String returns one line.
func (c *complaints) String() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	lines := c.others
	if last := strings.TrimSpace(string(c.partial)); len(c.fromSSH) > 0 {
		lines = c.fromSSH
	} else if last != "" && !c.crashed {
		lines = lastLines(lines, last)
	}
	return strings.Join(lines, "; ")
}

// A loginRefusal is why a login ended before it ran the script. ssh has one status for all failures, so only its
// words tell them apart. It does not translate them.
type loginRefusal string

func (r loginRefusal) Error() string { return string(r) }

// mayPass is true of a host that is still coming up, and of an sshd that sheds logins past its MaxStartups.
func (r loginRefusal) mayPass() bool {
	return r.says("Could not resolve hostname", "Name or service not known", "Temporary failure in name resolution",
		"Connection refused", "_exchange_identification")
}

// wantsAnswer is true where ssh might have got further with a prompt.
func (r loginRefusal) wantsAnswer() bool {
	return r.says("Permission denied (", "Host key verification failed", "Too many authentication failures")
}

func (r loginRefusal) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(string(r), phrase) })
}
