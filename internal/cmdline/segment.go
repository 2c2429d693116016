package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errNoProgram = errors.New("no program was given; see mpiexec -help")

// A word is an argument from the command line, a config file or a variable.
type word struct {
	text string
	at   position
}

// A position is where a word comes from. The zero value is the command line.
type position struct {
	source string
	line   int // line is 0 if the source is a variable.
}

// String returns the start of a message about that position.
func (p position) String() string {
	switch {
	case p.source == "":
		return ""
	case p.line == 0:
		return p.source + ": "
	}
	return fmt.Sprintf("%s:%d: ", p.source, p.line)
}

// A setting is one use of an option.
type setting struct {
	*option
	at           position
	spelling     string // spelling is the option's name as it was typed, or NAME=value for a variable.
	given        []string
	fromVariable bool
}

func (s setting) String() string {
	text := s.at.String() + s.spelling
	if !s.fromVariable {
		for _, value := range s.given {
			text += " " + brief(value)
		}
	}
	return text
}

// name returns that of the option as it was typed, without its dashes and in the case in which the table has it.
func (s setting) name() string { return plainName(s.spelling) }

// isTyped reports whether the setting is from the command line.
func (s setting) isTyped() bool { return s.at.source == "" && !s.fromVariable }

func (s setting) lastValue() string { return s.given[len(s.given)-1] }

func (s setting) sharesSourceWith(other setting) bool {
	return s.at.source == other.at.source && !s.fromVariable && !other.fromVariable
}

func (s setting) refused() error {
	return fmt.Errorf("%s is not supported: %s", s, s.refusal)
}

// brief makes a word fit to be quoted in a message.
func brief(text string) string {
	const most = 200
	switch {
	case text == "":
		return "''"
	case len(text) > most:
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}

// A segment is options, and then perhaps a program with its arguments.
type segment struct {
	settings []setting
	args     []string
	at       position // at is where the program is named.
}

// readSegments splits a command at its colons. Only a command without any may lack a program.
func (r *reader) readSegments(words []word) ([]segment, error) {
	var segments []segment
	for last := (position{}); ; {
		settings, rest, err := r.readOptions(words)
		if err != nil || r.text != "" {
			return nil, err
		}
		end := slices.IndexFunc(rest, func(w word) bool { return w.text == ":" })
		more := end >= 0
		if more {
			last = rest[end].at
			rest, words = rest[:end], rest[end+1:]
		}
		s := segment{settings: settings, args: texts(rest)}
		switch {
		case len(rest) > 0 && rest[0].text == "":
			return nil, fmt.Errorf("%sthe program's name is an empty word", rest[0].at)
		case len(rest) > 0:
			s.at = rest[0].at
		case more:
			return nil, fmt.Errorf("%sno program was given before the colon", last)
		case len(segments) > 0:
			return nil, fmt.Errorf("%sno program was given after the colon", last)
		}
		segments = append(segments, s)
		if !more {
			return segments, nil
		}
	}
}

func (r *reader) readOptions(words []word) (settings []setting, rest []word, err error) {
	for len(words) > 0 && strings.HasPrefix(words[0].text, "-") && r.text == "" {
		if words[0].text == "--" {
			return settings, words[1:], nil
		}
		var s setting
		s, words, err = r.readOption(words)
		if err != nil {
			return nil, nil, err
		}
		settings = append(settings, s)
		r.seen[s.option] = true
	}
	return settings, words, nil
}

// readOption reads one option and its values, and returns the words that are left. It may overwrite those that it takes.
func (r *reader) readOption(words []word) (setting, []word, error) {
	first, rest := words[0], words[1:]
	name, value, hasValue := strings.Cut(first.text, "=")
	s := setting{option: r.table.find(name), at: first.at, spelling: brief(name)}
	switch {
	case s.option == nil:
		return s, nil, r.unknown(s)
	case hasValue && s.values == "" && s.read == nil && s.refusal == "":
		return s, nil, fmt.Errorf("%s takes no value", s)
	case hasValue:
		words[0].text, rest = value, words
	case len(rest) > 0 && isHelp(rest[0].text):
		r.text = s.describe()
		return s, nil, nil
	}
	count := len(strings.Fields(s.values))
	switch {
	case s.values == nameAndValue && len(rest) > 0 && strings.Contains(rest[0].text, "="):
		count = 1
	case s.values == optionalJob && (len(rest) == 0 || strings.HasPrefix(rest[0].text, "-")),
		s.name() == "d" && (len(rest) == 0 || strings.Trim(rest[0].text, "0123456789") != ""):
		count = 0
	}
	switch {
	case s.refusal != "":
		return s, nil, s.refused()
	case s.read != nil:
		s.read(r, texts(rest))
		return s, nil, nil
	case len(rest) < count:
		return s, nil, fmt.Errorf("%s needs %s", s, s.values)
	}
	s.given = texts(rest[:count])
	return s, rest[count:], nil
}

func isHelp(text string) bool {
	return text == "-h" || text == "-help" || text == "--help"
}

func (r *reader) unknown(s setting) error {
	if name := r.table.nearest(s.spelling); name != "" {
		return fmt.Errorf("%sunknown option %s; did you mean -%s?", s.at, s.spelling, name)
	}
	return fmt.Errorf("%sunknown option %s; see mpiexec -help", s.at, s.spelling)
}

func texts(words []word) []string {
	var all []string
	for _, w := range words {
		all = append(all, w.text)
	}
	return all
}
