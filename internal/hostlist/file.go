package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/textfile"
)

const maxFileBytes = 64 << 20

// A File is a host file in Hydra's, Open MPI's or PBS's form, or in a mixture of them.
type File struct {
	Name      string
	BareSlots int // of a host that is given none; 0 is 1
	// Binding reads the value of binding=. If it is nil, that has no effect.
	Binding func(value string) (*spec.Placement, error)
}

// Read returns the hosts, of which there may be none. An error starts with the file's name, and the line if it has one.
func (f File) Read() ([]spec.Host, error) { return readLines(f.Name, f.addLine) }

func readLines(name string, add func(l *list, line string) error) ([]spec.Host, error) {
	text, err := textfile.Read(name, maxFileBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("%s: longer than the limit of %d MiB", name, maxFileBytes>>20)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return parseLines(name, text, add)
}

func parseLines(name, text string, add func(l *list, line string) error) ([]spec.Host, error) {
	var l list
	at := 0
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		at++
		if strings.Contains(line, "\x00") {
			return nil, fmt.Errorf("%s:%d: a NUL byte; this is not text in UTF-8, or in UTF-16 with a byte-order mark", name, at)
		}
		if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) == "" {
			continue
		}
		if err := add(&l, line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, at, err)
		}
	}
	return l.hosts, nil
}

// settings are what follows the hosts on a line.
type settings struct {
	spec.Host
	maxSlots int
}

func (f File) addLine(l *list, line string) error {
	sides := strings.Split(line, "=") // Open MPI allows blanks around it
	for i := range sides {
		sides[i] = strings.TrimSpace(sides[i])
	}
	words := strings.Fields(strings.Join(sides, "="))
	var given settings
	for _, word := range words[1:] {
		if err := f.set(&given, word); err != nil {
			return err
		}
	}
	return l.addAll(words[0], func(host *spec.Host) error {
		switch {
		case host.Server != "" && len(words) > 1:
			return errors.New("nothing may follow ADDRESS:PORT:CORE")
		case host.Slots > 0 && given.Slots > 0 && host.Slots != given.Slots:
			return fmt.Errorf("the number of slots is given as both %d and %d", host.Slots, given.Slots)
		case host.User != "" && given.User != "" && host.User != given.User:
			return fmt.Errorf("the login name is given as both %s and %s", host.User, given.User)
		}
		host.Slots = cmp.Or(host.Slots, given.Slots, given.maxSlots, f.BareSlots, 1)
		host.User, host.Address, host.Placement = cmp.Or(host.User, given.User), given.Address, cmp.Or(host.Placement, given.Placement)
		return nil
	})
}

func (f File) set(given *settings, word string) (err error) {
	switch key, value, _ := strings.Cut(word, "="); strings.ToLower(key) {
	case "slots":
		given.Slots, err = slots(value)
	case "max_slots", "max-slots":
		given.maxSlots, err = slots(value)
	case "user":
		if given.User = value; !isLogin(value) {
			return badLogin(value)
		}
	case "ifhn":
		var isIPv6 bool
		if given.Address, isIPv6 = ipv6(strings.Trim(value, "[]")); !isIPv6 {
			given.Address, err = value, checkName(value)
		}
	case "binding":
		if f.Binding == nil {
			return nil
		}
		if given.Placement, err = f.Binding(value); err != nil {
			return fmt.Errorf("%s: %w", quote(word), err)
		}
	default:
		return fmt.Errorf("%s is not slots=N, max_slots=N, user=NAME, binding=PART or ifhn=ADDRESS", quote(word))
	}
	return err
}
