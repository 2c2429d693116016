package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/muster/muster/internal/cmdline"
)

const helpWidth = 80

func (c command) synopsis() string {
	options := ""
	if c.options != "" {
		options = "[OPTION...]"
	}
	return strings.Join(strings.Fields(strings.Join([]string{"pmiserv", c.name, c.needs, options, c.words}, " ")), " ")
}

// description is the summary as a sentence, and the detail.
func (c command) description() string {
	return strings.TrimSpace(strings.ToUpper(c.summary[:1]) + c.summary[1:] + ". " + c.detail)
}

func (o option) description() string {
	if o.variable != "" {
		return o.help + "; also " + o.variable
	}
	return o.help
}

// help returns a command's page. That of the command without a name also lists all the others.
func (c command) help() string {
	var page strings.Builder
	row := func(left, right string) {
		const indent = 26
		lines := wordwrap.WrapString(right, helpWidth-indent)
		fmt.Fprintf(&page, "  %-*s%s\n", indent-2, left, strings.ReplaceAll(lines, "\n", "\n"+strings.Repeat(" ", indent)))
	}
	fmt.Fprintf(&page, "Usage: %s\n\n%s\n", c.synopsis(), wordwrap.WrapString(c.description(), helpWidth))
	if c.options != "" {
		page.WriteString("\nOptions:\n")
	}
	table := defaults().options()
	for name := range strings.FieldsSeq(c.options) {
		row("-"+name+" "+table[name].value, table[name].description())
	}
	if c.name == "" {
		page.WriteString("\nOr: pmiserv COMMAND [OPTION...] ...\n")
		for _, other := range commands()[1:] {
			row(other.name+" "+other.words, other.summary)
		}
	}
	return page.String()
}

func printHelp(in *input) error {
	c, _, err := findCommand(slices.Concat(in.words, []string{"-n"}))
	if err != nil {
		return err
	}
	return show(c.help())
}

func printVersion(*input) error { return show("pmiserv (Muster) " + cmdline.Release() + "\n") }
