package cmdline

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// nameAndValue are the values of an option that also takes them as one word, NAME=VALUE.
const nameAndValue = "NAME VALUE"

func environmentOptions() []option {
	all := on(func(p *parser) { p.scope.inherit, p.scope.filtered = func(string) bool { return true }, false })
	none := on(func(p *parser) { p.scope.inherit, p.scope.filtered = inheritNone, true })
	return []option{
		{names: "genv", values: nameAndValue, help: "set a variable for all programs; NAME=VALUE works too", apply: setVariable},
		{names: "env", values: nameAndValue, perProgram: true, help: "set a variable for this program, over -genv", apply: setVariable},
		{names: "x", values: "NAME[=VALUE]", firstForAll: true, help: "set a variable, or pass on the caller's", apply: exportVariable},
		{names: "set-env", values: "NAME=VALUE", firstForAll: true, help: "the same as -x", apply: exportVariable},
		{names: "prepend-env", values: "NAME[:] VALUE", firstForAll: true, help: "put VALUE before a variable's, with that character between", apply: prependVariable},
		{names: "append-env", values: "NAME[:] VALUE", firstForAll: true, help: "put VALUE after a variable's, with that character between", apply: appendVariable},
		{names: "genvexcl unset-env", values: "A,B", help: "do not pass on these of the caller's variables", apply: exclude,
			detail: "A name that ends in * stands for all that start so, as it does for -x."},
		{names: "envexcl", values: "A,B", perProgram: true, help: "-genvexcl for this program", apply: exclude},
		{names: "genvall", help: "pass on all of the caller's variables (the default)", apply: all,
			detail: "Those that describe an outer job, such as PMI_RANK, PMIX_RANK and SLURM_PROCID, are left out."},
		{names: "genvnone", help: "pass on none of the caller's variables", apply: none,
			detail: "Ranks get only what options set, and what Muster adds."},
		{names: "genvlist", values: "A,B", help: "pass on only these of the caller's variables", apply: inheritListed,
			detail: "Names that are not set are skipped."},
		{names: "envall", perProgram: true, help: "-genvall for this program", apply: all},
		{names: "envnone", perProgram: true, help: "-genvnone for this program", apply: none},
		{names: "envlist", values: "A,B", perProgram: true, help: "-genvlist for this program", apply: inheritListed},
	}
}

func setVariable(p *parser, v []string) error {
	name, value, joined := strings.Cut(v[0], "=")
	if !joined {
		value = v[1]
	}
	if name == "" {
		return errors.New("the variable has no name")
	}
	p.scope.variables = append(p.scope.variables, name+"="+value)
	return nil
}

func exportVariable(p *parser, v []string) error {
	if strings.HasSuffix(v[0], "*") && !strings.Contains(v[0], "=") {
		p.scope.variables = append(p.scope.variables, p.env.WithoutOuterJob().Without(func(name string) bool { return !matches(v[0], name) })...)
		return nil
	}
	value, found := p.env.Lookup(v[0])
	if !found && v[0] != "" && !strings.Contains(v[0], "=") {
		return nil
	}
	return setVariable(p, []string{v[0], value})
}

// matches takes a name, or the start of names and then *.
func matches(pattern, name string) bool {
	start, isStart := strings.CutSuffix(pattern, "*")
	return name == pattern || (isStart && strings.HasPrefix(name, start))
}

func exclude(p *parser, v []string) error {
	p.scope.excluded = append(p.scope.excluded, strings.Split(strings.ReplaceAll(v[0], " ", ""), ",")...)
	return nil
}

func prependVariable(p *parser, v []string) error {
	return extendVariable(p, v[0], func(old string) []string { return []string{v[1], old} })
}

func appendVariable(p *parser, v []string) error {
	return extendVariable(p, v[0], func(old string) []string { return []string{old, v[1]} })
}

// extendVariable takes NAME, or NAME[C] for another character than a colon between the parts.
func extendVariable(p *parser, named string, parts func(old string) []string) error {
	name, separator, _ := strings.Cut(strings.TrimSuffix(named, "]"), "[")
	latestFirst := slices.Concat(p.everyone.variables, p.scope.variables)
	slices.Reverse(latestFirst)
	old, _ := append(latestFirst, p.env...).Lookup(name)
	value := strings.Join(slices.DeleteFunc(parts(old), func(part string) bool { return part == "" }), cmp.Or(separator, ":"))
	return setVariable(p, []string{name, value})
}

func inheritNone(string) bool { return false }

func inheritListed(p *parser, v []string) error {
	if strings.Contains(v[0], "=") {
		return errors.New("the list takes names only; -genv sets a value")
	}
	names := strings.Split(strings.ReplaceAll(v[0], " ", ""), ",")
	p.scope.inherit, p.scope.filtered = func(name string) bool { return slices.Contains(names, name) }, true
	return nil
}

// within returns a program's scope, completed by that of the job.
func (s scope) within(job scope) scope {
	if s.inherit == nil {
		s.inherit, s.filtered = job.inherit, job.filtered
	}
	s.variables, s.excluded = slices.Concat(job.variables, s.variables), slices.Concat(job.excluded, s.excluded)
	return s
}

// given returns the names of the variables that options have set.
func (s scope) given() (names []string) {
	for _, entry := range s.variables {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return slices.Clip(names)
}

// environment returns the variables that ranks get. The slice has no spare capacity, since programs share it.
func (s scope) environment(caller spec.Env) spec.Env {
	last := make(map[string]int, len(s.variables))
	for i, entry := range s.variables {
		name, _, _ := strings.Cut(entry, "=")
		last[name] = i
	}
	env := caller.WithoutOuterJob().Without(func(name string) bool {
		_, replaced := last[name]
		isExcluded := slices.ContainsFunc(s.excluded, func(pattern string) bool { return matches(pattern, name) })
		return replaced || isExcluded || s.inherit != nil && !s.inherit(name)
	})
	for i, entry := range s.variables {
		if name, _, _ := strings.Cut(entry, "="); last[name] == i {
			env = append(env, entry)
		}
	}
	return slices.Clip(env)
}
