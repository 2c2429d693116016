package ssh

import (
	"slices"
	"strings"
)

// A loginRefusal is why a login ended before it ran the script. ssh has one status for all failures, so only its
// words tell them apart. It does not translate them.
type loginRefusal string

func (r loginRefusal) Error() string { return string(r) }

// mayPass reports true for a host that is still coming up, and of an sshd that sheds logins past its MaxStartups.
func (r loginRefusal) mayPass() bool {
	return r.says("Could not resolve hostname", "Name or service not known", "Temporary failure in name resolution",
		"Connection refused", "_exchange_identification")
}

// wantsAnswer reports true where ssh might have got further with a prompt.
func (r loginRefusal) wantsAnswer() bool {
	return r.says("Permission denied (", "Host key verification failed", "Too many authentication failures")
}

func (r loginRefusal) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(string(r), phrase) })
}
