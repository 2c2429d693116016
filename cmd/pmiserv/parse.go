package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

var errHelp = flag.ErrHelp

// parse reads the arguments that follow the command's name.
func (c command) parse(args []string) (*input, error) {
	in := defaults()
	table, given := in.options(), map[string]bool{}
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name := range strings.FieldsSeq(c.options) {
		if o := table[name]; o.value == "" {
			flags.BoolFunc(name, o.help, o.set)
		} else {
			flags.Func(name, o.help, o.set)
		}
	}
	words, err := c.separate(flags, args)
	if errors.Is(err, errHelp) {
		return nil, err
	} else if err != nil {
		return nil, c.misused(err)
	}
	in.words = words
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for word := range strings.FieldsSeq(c.needs) {
		if name, isOption := strings.CutPrefix(word, "-"); isOption && !given[name] {
			return nil, c.misused(fmt.Errorf("%s is missing", word))
		}
	}
	for name := range strings.FieldsSeq(c.options) {
		o := table[name]
		if value := os.Getenv(o.variable); value != "" && !given[name] {
			if err := o.set(value); err != nil {
				return nil, usage("%s=%s: %w", o.variable, value, err)
			}
		}
	}
	return in, nil
}

// separate applies the options and returns the other words. Options come before those or after them, never among the
// words that are needed, so that a key or a value may start with a dash.
func (c command) separate(flags *flag.FlagSet, args []string) ([]string, error) {
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	words, names := flags.Args(), strings.Fields(c.words)
	needed := len(names) - strings.Count(c.words, "[")
	if len(words) < needed {
		return nil, fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(words)], "..."))
	}
	if strings.HasSuffix(c.words, "...") {
		return words, nil
	}
	if before := args[:len(args)-len(words)]; !slices.Contains(before, "--") {
		end := needed
		for end < len(words) && !strings.HasPrefix(words[end], "-") {
			end++
		}
		if err := flags.Parse(words[end:]); err != nil {
			return nil, err
		}
		words = slices.Concat(words[:end], flags.Args())
	}
	if len(words) > len(names) {
		return nil, fmt.Errorf("%q is one word too many", words[len(names)])
	}
	if len(words) > 0 && words[0] == "" {
		return nil, fmt.Errorf("%s is empty", strings.Trim(names[0], "[]"))
	}
	return words, nil
}

func (c command) misused(err error) error { return usage("%w; usage: %s", err, c.synopsis()) }
