package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/textfile"
)

const (
	maxFileBytes = 64 << 20
	// maxSettingsBytes bounds what follows the hosts on a line, since a word costs far more memory than its letters.
	maxSettingsBytes = 1 << 20
)

// A lineReader takes the hosts that a line begins with, and the rest of it.
type lineReader func(l *list, hosts, rest string) error

// A File is a host file in Hydra's, Open MPI's or PBS's form, or in a mixture of them.
type File struct {
	Name       string
	BareSlots  int  // BareSlots is the number of slots of a host that is given none. 0 means 1.
	IsSequence bool // Each host has one slot each time that it is named, whatever the line says.
	// Binding reads the value of binding=. If it is nil, that has no effect.
	Binding func(value string) (*spec.Placement, error)
}

// Read returns the hosts, of which there may be none. An error starts with the file's name, and the line if it has one.
func (f File) Read() ([]spec.Host, error) { return readLines(f.Name, f.addLine) }

// ReadWithBare also returns the names that stand only once in the file, and have got one slot for want of a number.
func (f File) ReadWithBare() (hosts []spec.Host, bare map[string]bool, err error) {
	isBare := map[string]bool{}
	hosts, err = readLines(f.Name, func(l *list, names, rest string) error {
		l.isBare = isBare
		return f.addLine(l, names, rest)
	})
	maps.DeleteFunc(isBare, func(_ string, is bool) bool { return !is })
	return hosts, isBare, err
}

func readLines(name string, add lineReader) ([]spec.Host, error) {
	text, err := textfile.Read(name, maxFileBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("%s: longer than the limit of %d MiB", name, maxFileBytes>>20)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return parseLines(name, text, add)
}

func parseLines(name, text string, add lineReader) ([]spec.Host, error) {
	var l list
	at := 0
	for line := range strings.SplitSeq(textfile.WithLineFeeds(text), "\n") {
		at++
		if strings.Contains(line, "\x00") {
			return nil, fmt.Errorf("%s:%d: %w", name, at, textfile.ErrNUL)
		}
		line, _, _ = strings.Cut(line, "#")
		hosts, rest := cutHosts(strings.TrimSpace(line))
		if hosts == "" {
			continue
		}
		if len(rest) > maxSettingsBytes {
			return nil, fmt.Errorf("%s:%d: what follows the host is longer than the limit of %d MiB", name, at, maxSettingsBytes>>20)
		}
		if err := add(&l, hosts, rest); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, at, err)
		}
	}
	return l.hosts, nil
}

// cutHosts cuts at the first blank that does not follow a comma.
func cutHosts(line string) (hosts, rest string) {
	var last rune
	for i, r := range line {
		if !unicode.IsSpace(r) {
			last = r
		} else if last != ',' {
			return line[:i], line[i:]
		}
	}
	return line, ""
}

// settings are what follows the hosts on a line.
type settings struct {
	spec.Host
	maxSlots int
}

func (f File) addLine(l *list, hosts, rest string) error {
	sides := strings.Split(rest, "=") // Open MPI allows blanks around the equals sign.
	for i := range sides {
		sides[i] = strings.TrimSpace(sides[i])
	}
	words := strings.Fields(strings.Join(sides, "="))
	var given settings
	for _, word := range words {
		if err := f.set(&given, word); err != nil {
			return err
		}
	}
	return l.addAll(hosts, func(host *spec.Host) error {
		switch {
		case host.Server != "" && len(words) > 0:
			return errors.New("nothing may follow ADDRESS:PORT:CORE")
		case host.Slots > 0 && given.Slots > 0 && host.Slots != given.Slots:
			return fmt.Errorf("the number of slots is given as both %d and %d", host.Slots, given.Slots)
		case host.User != "" && given.User != "" && host.User != given.User:
			return fmt.Errorf("the login name is given as both %s and %s", host.User, given.User)
		}
		host.Slots = cmp.Or(host.Slots, given.Slots, given.maxSlots, f.BareSlots)
		if f.IsSequence {
			host.Slots = 1
		}
		host.User = cmp.Or(host.User, given.User)
		host.Address = given.Address
		host.Placement = cmp.Or(host.Placement, given.Placement)
		return nil
	})
}

func (f File) set(given *settings, word string) (err error) {
	switch key, value, _ := strings.Cut(word, "="); strings.ToLower(key) {
	case "slots", "cpu", "count":
		given.Slots, err = slots(value)
	case "max_slots", "max-slots", "slots_max", "slots-max", "max_cpu", "max-cpu", "cpu_max", "cpu-max", "max_count", "max-count", "count_max", "count-max":
		given.maxSlots, err = slots(value)
	case "port":
		return errors.New("port= is not supported; give the host a Port in ~/.ssh/config")
	case "user", "username", "user_name", "user-name":
		given.User = value
		if !isLogin(value) {
			return badLogin(value)
		}
	case "ifhn":
		var isIPv6 bool
		given.Address, isIPv6 = ipv6(strings.Trim(value, "[]"))
		if !isIPv6 {
			given.Address, err = value, checkName(value)
		}
	case "binding":
		if f.Binding == nil {
			return nil
		}
		given.Placement, err = f.Binding(value)
		if err != nil {
			return fmt.Errorf("%s: %w", quote(word), err)
		}
	default:
		return fmt.Errorf("%s is not slots=N, max_slots=N, user=NAME, binding=PART or ifhn=ADDRESS", quote(word))
	}
	return err
}
