package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/manual"
)

func TestReferenceAgreesWithTheTables(t *testing.T) {
	manual.Check(t, "../../docs/pmiserv.md", reference())
	manual.Check(t, "../../packaging/man/pmiserv.1", manPage())
	manual.Check(t, "../../packaging/completion/pmiserv.sh", completion())
}

// optionsInUse returns the options' names in the order of the commands, and the commands that take each.
func optionsInUse() (names []string, takers map[string][]string) {
	takers = map[string][]string{}
	for _, c := range commands() {
		for name := range strings.FieldsSeq(c.options) {
			if takers[name] == nil {
				names = append(names, name)
			}
			takers[name] = append(takers[name], strings.Fields(c.synopsis())[1])
		}
	}
	return names, takers
}

func reference() string {
	literal := regexp.MustCompile(`\B-[a-z][\w-]*|\b[A-Z]+_[A-Z_=:]+|i\*K`)
	var page strings.Builder
	page.WriteString("\n| Command | What it does |\n|---|---|\n")
	for _, c := range commands() {
		fmt.Fprintf(&page, "| `%s` | %s |\n", c.synopsis(), literal.ReplaceAllString(c.description(), "`$0`"))
	}
	page.WriteString("\n| Option | Of | Meaning |\n|---|---|---|\n")
	names, takers := optionsInUse()
	for _, name := range names {
		o := defaults().options()[name]
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", strings.TrimSpace("-"+name+" "+o.value), strings.Join(takers[name], ", "),
			literal.ReplaceAllString(o.description(), "`$0`"))
	}
	return page.String()
}

func manPage() string {
	var page strings.Builder
	page.WriteString(".SH COMMANDS\n")
	for _, c := range commands() {
		page.WriteString(manual.Entry(manual.Usage(c.synopsis()), c.description()))
	}
	page.WriteString(".SH OPTIONS\n")
	names, takers := optionsInUse()
	for _, name := range names {
		o := defaults().options()[name]
		text := fmt.Sprintf("For %s: %s.", strings.Join(takers[name], ", "), o.description())
		page.WriteString(manual.Entry(manual.Usage(strings.TrimSpace("-"+name+" "+o.value)), text))
	}
	return page.String()
}

func completion() string {
	rows := ""
	for _, c := range commands() {
		rows += manual.Call("_muster_command", c.name, c.words, c.summary)
		for name := range strings.FieldsSeq(c.options) {
			o := defaults().options()[name]
			rows += "\t" + manual.Call("_muster_option", "-"+name, o.value, o.help)
		}
	}
	return "_muster_pmiserv() {\n" + rows + "}\n"
}
