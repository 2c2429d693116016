// Package hostlist reads lists of hosts: from an option, from a host file, and from a scheduler's variables.
//
// A list keeps its order and its repeats, since they decide where ranks go. Only neighbours that are alike are merged, and
// their slots are added up. No name is resolved. Every name that is returned is safe as a word of a command, with or
// without a shell. Reading a file may block, so that is not for an event loop.
package hostlist

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const (
	maxName = 255
	// maxEntries bounds the work that a short text can ask for by repeating its ranges.
	maxEntries = spec.MaxRanks
)

// Parse reads entries with commas between them: [USER@]HOST[:SLOTS], or ADDRESS:PORT:CORE for a slot on a resident server.
func Parse(text string) ([]spec.Host, error) {
	var l list
	err := l.addAll(text, func(*spec.Host) error { return nil })
	return l.hosts, err
}

// A list collects hosts, and enforces the limits on their number.
type list struct {
	hosts   []spec.Host
	names   map[string]bool
	entries int
	isBare  map[string]bool // If it is not nil, it learns which names stand only once, and with no slots.
}

// addAll adds the entries of a text. It calls complete once for each entry, before its ranges are expanded. An entry that
// gives no slots has 0 then, and gets 1 if it still has.
func (l *list) addAll(text string, complete func(*spec.Host) error) error {
	for more := true; more; {
		var entry string
		entry, text, more = cutEntry(text)
		host, names, err := parseEntry(strings.TrimSpace(entry))
		if err != nil {
			return err
		}
		if err := complete(&host); err != nil {
			return err
		}
		for _, name := range names {
			if err := l.add(named(host, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// named gives a name to the host of an entry. Until then, the host's Server holds only the port.
func named(host spec.Host, name string) spec.Host {
	host.Name = name
	if host.Server != "" {
		host.Server = net.JoinHostPort(name, host.Server)
		host.Name, host.Address = host.Server, name
	}
	return host
}

func (l *list) add(host spec.Host) error {
	if l.names == nil {
		l.names = map[string]bool{}
	}
	if l.isBare != nil {
		l.isBare[host.Name] = host.Slots == 0 && !l.names[host.Name]
	}
	host.Slots = max(host.Slots, 1)
	l.names[host.Name] = true
	if len(l.names) > spec.MaxHosts {
		return errTooManyHosts
	}
	l.entries++
	if l.entries > maxEntries {
		return fmt.Errorf("more entries than the limit of %d", maxEntries)
	}
	if len(l.hosts) > 0 {
		last, merged := &l.hosts[len(l.hosts)-1], host
		merged.Slots = last.Slots
		if merged == *last {
			last.Slots += host.Slots
			return nil
		}
	}
	l.hosts = append(l.hosts, host)
	return nil
}

// cutEntry cuts at the first comma outside brackets.
func cutEntry(text string) (entry, rest string, more bool) {
	inside := false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '[' || c == ']':
			inside = c == '['
		case c == ',' && !inside:
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

// parseEntry returns what the hosts of an entry have in common, and their names.
func parseEntry(entry string) (host spec.Host, names []string, err error) {
	if at := strings.LastIndexByte(entry, '@'); at >= 0 {
		host.User, entry = entry[:at], entry[at+1:]
		if !isLogin(host.User) {
			return host, nil, badLogin(host.User)
		}
	}
	names, suffix, err := cutNames(entry)
	if err != nil || suffix == "" {
		return host, names, err
	}
	first, second, isServer := strings.Cut(suffix[1:], ":")
	if !isServer {
		host.Slots, err = slots(first)
		return host, names, err
	}
	port, portErr := number("the port", first, 1, math.MaxUint16)
	core, coreErr := number("the core", second, 0, spec.MaxCPUs-1)
	switch {
	case portErr != nil:
		return host, nil, portErr
	case host.User != "":
		return host, nil, errors.New("a resident server runs ranks as its own user, and takes no login name")
	}
	return spec.Host{Server: strconv.Itoa(port), Slots: 1, Placement: &spec.Placement{CPULists: [][]int{{core}}}}, names, coreErr
}

// cutNames reads the start of an entry. What follows is empty, or starts with a colon.
func cutNames(entry string) (names []string, suffix string, err error) {
	if address, ok := ipv6(entry); ok {
		return []string{address}, "", nil
	}
	if inside, suffix, closed := strings.Cut(entry, "]"); closed && entry[0] == '[' && strings.Contains(inside, ":") {
		address, ok := ipv6(inside[1:])
		if !ok || suffix != "" && suffix[0] != ':' {
			return nil, "", fmt.Errorf("%s is not an IPv6 address in brackets", quote(entry))
		}
		return []string{address}, suffix, nil
	}
	pattern, _, _ := strings.Cut(entry, ":")
	names, err = expand(pattern)
	if err != nil {
		return nil, "", err
	}
	return names, entry[len(pattern):], checkName(names[0]) // The other names differ only in digits.
}

// ipv6 returns an address in its usual form, so that it is the same host however it is written.
func ipv6(text string) (address string, ok bool) {
	parsed, err := netip.ParseAddr(text)
	return parsed.String(), err == nil && parsed.Is6() && (parsed.Zone() == "" || isPlain(parsed.Zone()))
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("a host's name is empty")
	case name[0] == '-':
		return fmt.Errorf("%s is not a host's name: it could pass for an option", quote(name))
	case !isPlain(name):
		return fmt.Errorf("%s is not a host's name: that has only letters, digits, dots, dashes and underscores", quote(name))
	}
	return nil
}

func isPlain(word string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
	return word != "" && word[0] != '-' && len(word) <= maxName && strings.Trim(word, plain) == ""
}

// isLogin allows the user@domain of directory services.
func isLogin(word string) bool { return isPlain(strings.ReplaceAll(word, "@", "-")) }

func badLogin(word string) error { return fmt.Errorf("%s is not a login name", quote(word)) }

func slots(text string) (int, error) { return number("the number of slots", text, 1, spec.MaxRanks) }

func number(what, text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s, %s, is not a whole number from %d to %d", what, quote(text), least, most)
	}
	return n, nil
}

// quote prepares a text for a message: it spells out invisible characters, and cuts a long text short.
func quote(text string) string {
	const most = 80
	if len(text) > most {
		return strconv.QuoteToASCII(text[:most]) + "..."
	}
	return strconv.QuoteToASCII(text)
}
