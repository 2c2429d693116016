package spec

import (
	"slices"
	"strings"
)

// Env is an environment, as NAME=value entries. Its methods leave the receiver as it is.
type Env []string

// Lookup returns the value of a variable.
func (e Env) Lookup(name string) (value string, found bool) {
	for _, entry := range e {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// First takes names with spaces between, and returns the first that has a value. If none has, it returns the first name.
func (e Env) First(names string) (name, value string) {
	for name := range strings.FieldsSeq(names) {
		if value, _ := e.Lookup(name); value != "" {
			return name, value
		}
	}
	name, _, _ = strings.Cut(names, " ")
	return name, ""
}

// Without returns e less the variables whose names match.
func (e Env) Without(match func(name string) bool) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return match(name)
	})
}

// With returns e with a variable set.
func (e Env) With(name, value string) Env {
	return append(e.Without(func(other string) bool { return other == name }), name+"="+value)
}

// WithAll returns e with the variables of some lists set.
func (e Env) WithAll(lists ...Env) Env {
	added := slices.Concat(lists...)
	return append(e.Without(func(name string) bool {
		_, isReplaced := added.Lookup(name)
		return isReplaced
	}), added...)
}

// WithDefault is With for a variable that e lacks, and leaves one that it has.
func (e Env) WithDefault(name, value string) Env {
	if _, found := e.Lookup(name); found {
		return e
	}
	return append(slices.Clip(e), name+"="+value)
}

// WithFirstFolder puts a folder at the start of a variable that lists some, such as PATH.
func (e Env) WithFirstFolder(name, folder string) Env {
	if others, _ := e.Lookup(name); others != "" {
		folder += ":" + others
	}
	return e.With(name, folder)
}
