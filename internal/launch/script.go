package launch

import (
	_ "embed" // for the script
	"fmt"
	"strings"
)

//go:embed files.sh
var filesScript string

// Script returns a script for /bin/sh on another host: the variables, each a name and a value, then the functions of
// files.sh, then body. Those functions need the variable "owner", from [Build.Owner].
func Script(variables [][2]string, body string) string {
	var text strings.Builder
	for _, variable := range variables {
		fmt.Fprintf(&text, "%s='%s'\n", variable[0], strings.ReplaceAll(variable[1], "'", `'\''`))
	}
	return text.String() + filesScript + body
}
