package cmdline

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/textfile"
)

// maxWords bounds the memory that a file takes, since a word costs far more than its letters.
const maxWords = 1 << 20

// A splitter cuts a text into words by a shell's rules for quotes, backslashes and comments. It expands nothing.
type splitter struct {
	rest string
	at   position
}

// splitLines returns the words of each line that has any. A backslash at the end joins a line to the next.
func splitLines(text string, start position) ([][]word, error) {
	if text == "" {
		return nil, nil
	}
	s := splitter{textfile.WithLineFeeds(text), start}
	if i := strings.IndexByte(s.rest, 0); i >= 0 {
		s.take(i)
		return nil, fmt.Errorf("%s%w", s.at, textfile.ErrNUL)
	}
	var lines [][]word
	var line []word
	for words := 0; s.rest != ""; {
		switch s.rest[0] {
		case ' ', '\t':
			s.take(1)
		case '#':
			comment, _, _ := strings.Cut(s.rest, "\n")
			s.take(len(comment))
		case '\n':
			s.take(1)
			if line != nil {
				lines, line = append(lines, line), nil
			}
		default:
			skipped := s.skipContinuation()
			if skipped {
				continue
			}
			words++
			if words > maxWords {
				return nil, fmt.Errorf("%smore words than the limit of %d", s.at, maxWords)
			}
			w, err := s.word()
			if err != nil {
				return nil, err
			}
			line = append(line, w)
		}
	}
	if line != nil {
		lines = append(lines, line)
	}
	return lines, nil
}

func (s *splitter) take(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	if s.at.line > 0 {
		s.at.line += strings.Count(taken, "\n")
	}
	return taken
}

func (s *splitter) nextIsOneOf(set string) bool {
	return s.rest != "" && strings.IndexByte(set, s.rest[0]) >= 0
}

// skipContinuation skips a backslash at the end of a line, and reports whether there was one. It allows blanks after
// the backslash, since they cannot be seen, and would otherwise make the next line a program.
func (s *splitter) skipContinuation() bool {
	if s.rest[0] != '\\' {
		return false
	}
	after, endsLine := strings.CutPrefix(strings.TrimLeft(s.rest[1:], " \t"), "\n")
	if !endsLine && after != "" {
		return false
	}
	s.take(len(s.rest) - len(after))
	return true
}

func (s *splitter) word() (word, error) {
	start := s.at
	var text strings.Builder
	for s.rest != "" && !s.nextIsOneOf(" \t\n") {
		skipped := s.skipContinuation()
		if skipped {
			continue
		}
		if r, _ := utf8.DecodeRuneInString(s.rest); passesForBlank(r) {
			return word{}, fmt.Errorf("%s%U is a no-break or other special space; type a plain one, or put it in quotes", s.at, r)
		}
		c := s.take(1)
		switch c {
		case `\`:
			text.WriteString(s.take(1))
		case `'`, `"`:
			if err := s.quoted(&text, c); err != nil {
				return word{}, err
			}
		default:
			text.WriteString(c)
		}
	}
	return word{text.String(), start}, nil
}

// passesForBlank reports whether a character looks like a space or like nothing, and so would join two words unseen.
// Such characters come with text from a web page, or as the byte-order mark of a file that was appended.
func passesForBlank(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

// quoted reads up to the closing quote. It stops at the end of the line, or two stray apostrophes would swallow all the
// programs between them.
func (s *splitter) quoted(text *strings.Builder, quote string) error {
	start := s.at
	for s.rest != "" && s.rest[0] != '\n' {
		c := s.take(1)
		if c == quote {
			return nil
		}
		if c == `\` && quote == `"` && s.nextIsOneOf("\"\\$`\n") {
			c = strings.TrimSuffix(s.take(1), "\n")
		}
		text.WriteString(c)
	}
	return fmt.Errorf("%sthe quote %s is not closed", start, quote)
}

// splitWords returns the words of an option's value, which are quoted as in a config file.
func splitWords(text string) ([]string, error) {
	lines, err := splitLines(text, position{})
	return texts(slices.Concat(lines...)), err
}
