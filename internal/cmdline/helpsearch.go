package cmdline

import (
	"fmt"
	"strings"
)

// shortestSearch is the length from which a word that names an option is also looked for in the others.
const shortestSearch = 3

// search returns the text for -help WORD: all about the option of that name, and then a line for each other that matches.
func (t table) search(word string) string {
	named, stem := t.find(word), strings.ToLower(plainName(word))
	if named != nil && (strings.HasPrefix(word, "-") || len(stem) < shortestSearch) {
		return named.describe()
	}
	var others strings.Builder
	for _, s := range t {
		for i := range s.options {
			o := &s.options[i]
			if o != named && s.matches(o, stem) {
				writeColumns(&others, o.synopsis(), o.summary())
			}
		}
	}
	switch {
	case named != nil && others.Len() > 0:
		return named.describe() + "\nOther options that match:\n" + others.String()
	case named != nil:
		return named.describe()
	case others.Len() > 0:
		return "Options that match:\n" + others.String()
	}
	return fmt.Sprintf("No option matches %q. mpiexec -help all lists them all.\n", brief(word))
}

// matches takes one of the section's options, and a stem in lower case.
func (s section) matches(o *option, stem string) bool {
	switch {
	case o.refusal != "" || o.isInternal:
		return false
	case strings.Contains(o.names, stem):
		return true
	}
	return !s.isForeign && hasWordStarting(strings.Join([]string{s.title, o.help, o.detail, o.variables}, " "), stem)
}

// hasWordStarting takes a stem that may run over several words.
func hasWordStarting(text, stem string) bool {
	var words strings.Builder
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		words.WriteString(" " + strings.TrimLeft(word, "(-"))
	}
	return strings.Contains(words.String(), " "+stem)
}
