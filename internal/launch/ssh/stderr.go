package ssh

import (
	"cmp"
	"strings"
	"sync"

	"github.com/muster/muster/internal/sys"
)

// maxStderrLines is how many lines are kept. Through a jump host, ssh follows the cause with three more.
const maxStderrLines = 4

// A loginStderr keeps what may explain a login's failure, and knows which of the lines are ssh's own. Any goroutine may use it.
type loginStderr struct {
	mark string // the script's first line: what came before it was a banner, or the login's own noise

	mutex   sync.Mutex
	all     sys.StderrTail
	fromSSH sys.StderrTail // OpenSSH ends its own lines with CRLF, and so they stand out from a banner's
	begun   bool           // the mark has come
}

func newLoginStderr(mark string) *loginStderr {
	s := &loginStderr{mark: mark, fromSSH: sys.StderrTail{Keep: maxStderrLines}}
	s.all = sys.StderrTail{Keep: maxStderrLines, Filter: s.sort}
	return s
}

func (s *loginStderr) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.all.Write(data)
}

// sort deals with every line but those of the script and the agent, for which it reports true.
func (s *loginStderr) sort(raw string) bool {
	line := strings.TrimSpace(raw)
	switch {
	case line == s.mark:
		s.begun = true
		s.all.Reset()
		s.fromSSH.Reset()
	case strings.HasPrefix(line, "Warning: Permanently added"), strings.HasPrefix(line, "debug"):
	case strings.HasPrefix(line, "** ") && strings.HasSuffix(raw, "\r"): // Since 10.1, three such lines warn of an old key exchange.
	case s.begun:
		return true
	case strings.HasSuffix(raw, "\r"):
		s.fromSSH.Add(line)
	default:
		s.all.Add(line)
	}
	return false
}

// String returns one line.
func (s *loginStderr) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.all.LacksThreads() {
		return "its agent reached the host's limit of processes (ulimit -u or pids.max)"
	}
	return cmp.Or(s.fromSSH.String(), s.all.String())
}
