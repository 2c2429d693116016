package manual

import (
	"regexp"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

var (
	option      = regexp.MustCompile(`(^|[ (])((?:\\-){1,2}[a-zA-Z](?:\w|\\-)*)`)
	placeholder = regexp.MustCompile(`(^|[^-\w])([A-Z]+)\b`)
	// A line that starts with one of these would be a request.
	controlCharacter = regexp.MustCompile(`(?m)^[.']`)
	// Left alone, these come out as typographic signs, which cannot be pasted into a shell.
	escapeRoff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "~", `\(ti`, "^", `\(ha`, "`", `\(ga`).Replace
)

// Usage returns roff for an option or a command as it is typed: bold, with the words in capitals in italics.
func Usage(synopsis string) string {
	return `\fB` + placeholder.ReplaceAllString(escapeRoff(synopsis), `$1\fI$2\fB`) + `\fR`
}

// Names returns roff for a list of variables.
func Names(names []string) string { return `\fB` + strings.Join(names, `\fR, \fB`) + `\fR` }

// Entry returns roff for an indented paragraph of plain text, under a tag from [Usage] or [Names].
func Entry(tag, text string) string {
	const width = 78
	lines := wordwrap.WrapString(option.ReplaceAllString(escapeRoff(text), `$1\fB$2\fR`), width)
	return ".TP\n" + tag + "\n" + controlCharacter.ReplaceAllString(lines, `\&$0`) + "\n"
}
