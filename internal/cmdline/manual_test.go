package cmdline

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/manual"
)

func TestReferenceAgreesWithTheTable(t *testing.T) {
	manual.Check(t, "../../docs/options.md", reference(newTable()))
	manual.Check(t, "../../packaging/man/mpiexec.1", manPage(newTable()))
	manual.Check(t, "../../packaging/completion/mpiexec.sh", completion(newTable()))
}

func TestEachChoiceIsAccepted(t *testing.T) {
	for o := range newTable().rows {
		for choice := range strings.FieldsSeq(o.choices) {
			mustParseShell(t, fmt.Sprintf("-%s %s -max-restarts 1 -hosts a true", strings.Fields(o.names)[0], choice))
		}
	}
}

// literal matches the options and variables in a text.
var literal = regexp.MustCompile(`\B--?[a-zA-Z][\w-]*|\b[A-Z]+_[\w*]+`)

func reference(t table) string {
	var page strings.Builder
	row := func(code, text string) {
		escape := strings.NewReplacer("|", `\|`).Replace
		fmt.Fprintf(&page, "| `%s` | %s |\n", escape(code), escape(literal.ReplaceAllString(text, "`$0`")))
	}
	for _, s := range t {
		fmt.Fprintf(&page, "\n## %s\n\n| Option | Meaning |\n|---|---|\n", s.title)
		for _, o := range s.options {
			row(o.synopsis(), o.explanation())
		}
	}
	page.WriteString("\n## Variables\n\n| Variable | Meaning |\n|---|---|\n")
	for _, v := range t.variables() {
		row(strings.ReplaceAll(v.names, " ", "`, `"), v.help)
	}
	page.WriteString("\n## Keys of Open MPI's launcher\n\n" +
		"[switching.md](switching.md#mca-keys) says where they are read, and under which other names.\n\n| Key | Meaning |\n|---|---|\n")
	for _, k := range keyHelp() {
		row(strings.ReplaceAll(k.names, " ", "`, `"), k.help)
	}
	return page.String()
}

func manPage(t table) string {
	var page strings.Builder
	for _, s := range t {
		page.WriteString(".SS " + s.title + "\n")
		for _, o := range s.options {
			page.WriteString(manual.Entry(manual.Usage(o.synopsis()), o.explanation()))
		}
	}
	page.WriteString(".SH ENVIRONMENT\n")
	for _, v := range t.variables() {
		page.WriteString(manual.Entry(manual.Names(strings.Fields(v.names)), v.help))
	}
	return page.String()
}

// completion offers only what has an effect. It knows the values of the rest, so as not to take one for the program.
func completion(t table) string {
	rows := ""
	for _, s := range t {
		for _, o := range s.options {
			values, help := o.values, o.help
			if o.choices != "" {
				values = "=" + strings.ReplaceAll(o.choices, " ", "=")
			}
			if s.isForeign {
				help = ""
			}
			for name := range strings.FieldsSeq(o.names) {
				rows += manual.Call("_muster_option", "-"+name, values, help)
			}
		}
	}
	return "_muster_mpiexec() {\n" + rows + "}\n"
}
