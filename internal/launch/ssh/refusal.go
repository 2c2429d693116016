package ssh

import (
	"slices"
	"strings"
)

// A loginRefusal is why a login ended before it ran the script. ssh has one status for all failures, so only its
// words tell them apart. It does not translate them. Those below are from the source of OpenSSH 7.4 to 10.5.
type loginRefusal string

// taskRefused is all that Grid Engine's qrsh says, whatever the cause.
const taskRefused = "didn't accept task"

func (r loginRefusal) Error() string {
	if r.says(taskRefused) {
		return string(r) + "; qrsh needs a free slot, and control_slaves TRUE in the parallel environment; or use -launcher ssh"
	}
	return string(r)
}

// isTooEarly reports true for a host that is still coming up, or whose slot Grid Engine has yet to free of the last agent.
func (r loginRefusal) isTooEarly() bool {
	return r.says("Could not resolve hostname", "Name or service not known", "Temporary failure in name resolution",
		"Connection refused", taskRefused)
}

// wasShed reports true where a server may have had too many logins at once, as an sshd has past its MaxStartups.
// Since 9.5, ssh says only that the connection has closed. It says so too after a jump host's ssh has named another cause.
func (r loginRefusal) wasShed() bool {
	return r.says("_exchange_identification", "Connection closed by", "Connection reset by", "Broken pipe") &&
		!r.says("administratively prohibited") && !r.isTooEarly() && !r.wantsAnswer()
}

// wantsAnswer reports true where ssh might have got further with a prompt.
func (r loginRefusal) wantsAnswer() bool {
	return r.says("Permission denied (", "Host key verification failed", "Too many authentication failures")
}

func (r loginRefusal) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(string(r), phrase) })
}
