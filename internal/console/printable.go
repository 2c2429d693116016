package console

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Printable spells out control characters, and replaces bytes that are not UTF-8. Every line of Muster's own that may
// hold text from a rank, a host or a user goes through it, or through [PrintableJSON].
func Printable(text string) string {
	return spellOut(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// PrintableJSON is Printable for a whole line of JSON, whose value it keeps. The encoder leaves DEL, the C1 controls and
// those that reorder text as they are. The result has one line feed, at its end.
func PrintableJSON(line string) string {
	return spellOut(strings.TrimSuffix(line, "\n"), func(r rune) (escape string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escape += fmt.Sprintf(`\u%04x`, unit)
		}
		return escape
	}) + "\n"
}

func spellOut(text string, escape func(rune) string) string {
	var printable strings.Builder
	printable.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) {
			printable.WriteRune(r)
		} else {
			printable.WriteString(escape(r))
		}
	}
	return printable.String()
}
