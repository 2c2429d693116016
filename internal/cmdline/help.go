package cmdline

import (
	"fmt"
	"runtime/debug"
	"strings"
)

func help() string {
	var text strings.Builder
	text.WriteString("Usage: mpiexec [OPTION]... PROGRAM [ARG]... [: [OPTION]... PROGRAM [ARG]...]...\n\n")
	for _, o := range options() {
		fmt.Fprintf(&text, "  %-30s %s\n", "-"+strings.ReplaceAll(o.names, " ", ", -")+" "+o.values, o.help)
	}
	return text.String()
}

func version() string {
	number := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		number = build.Main.Version
	}
	return "mpiexec (Muster) " + number + "\n"
}
