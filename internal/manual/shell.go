package manual

import "strings"

// Call returns a line that calls a function, in the language that bash and zsh share.
func Call(function string, args ...string) string {
	line := "\t" + function
	for _, arg := range args {
		line += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return line + "\n"
}
