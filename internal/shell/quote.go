// Package shell quotes text for commands that a user is shown, and may paste into a shell. Its functions are pure, so
// anything may call them. It runs no shell, and does not split text into words.
package shell

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	nameCharacters  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"
	plainCharacters = nameCharacters + "%+,-./:=@"
	reservedWords   = "case coproc do done elif else esac fi for function if in select then time until while"
)

// Command returns a line that a shell would read as this command, and that holds nothing a terminal would obey.
func Command(dir string, env, args []string) string {
	var words []string
	if dir != "" {
		words = append(words, "cd", Word(dir), "&&")
	}
	if slices.ContainsFunc(env, needsEnvCommand) {
		words = append(words, "env")
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		words = append(words, Word(name)+"="+Word(value))
	}
	for i, arg := range args {
		word := Word(arg)
		if i == 0 && word == arg && (strings.Contains(arg, "=") || slices.Contains(strings.Fields(reservedWords), arg)) {
			word = "'" + arg + "'"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// needsEnvCommand reports whether a variable has a name that a shell cannot assign to.
func needsEnvCommand(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return name == "" || strings.Trim(name, nameCharacters) != "" || unicode.IsDigit(rune(name[0]))
}

// Word returns text that a shell would read as that one word.
func Word(word string) string {
	switch {
	case word != "" && strings.Trim(word, plainCharacters) == "":
		return word
	case utf8.ValidString(word) && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(word) {
		switch {
		case b == '\n':
			escaped.WriteString(`\n`)
		case b < ' ' || b > '~' || b == '\'' || b == '\\':
			fmt.Fprintf(&escaped, `\%03o`, b)
		default:
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}
