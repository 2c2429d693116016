package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// An option is a row of the table. A row with neither apply nor refusal is accepted, and has no effect.
type option struct {
	names       string // names are separated by spaces, and the main one is first.
	values      string // values has a placeholder for each value that the option takes.
	choices     string // choices lists the usual values, separated by spaces, for the shells' completion.
	help        string // help is a phrase of at most 66 characters, for the list of options.
	detail      string // detail is whole sentences, for the option's own help and the reference.
	variables   string // variables are separated by spaces. The first that is set gives the option's default.
	perProgram  bool   // The option belongs to one program, and not to the whole job.
	firstForAll bool   // The option belongs to the whole job ahead of the first program, and to one program later.
	isInternal  bool   // Programs use the option, and people do not.
	yields      string // is a value that counts only if none of the variables has another.
	refusal     string // refusal says why the option is not supported, or what to use instead.
	apply       func(p *parser, values []string) error
	// read takes the place of apply for an option that prints a text and ends the reading.
	read func(r *reader, rest []string)
}

// A section is a group of rows under a heading.
type section struct {
	title     string
	options   []option
	isForeign bool // Its rows are there for other launchers' scripts. Completion does not offer them, and -help finds them only by name.
}

// A table holds all options. It is made once for each run.
type table []section

func newTable() table {
	return table{
		{title: "Programs", options: programOptions()},
		{title: "Environment", options: environmentOptions()},
		{title: "Input and output", options: streamOptions()},
		{title: "The end of a job", options: endOptions()},
		{title: "Recovery", options: recoveryOptions()},
		{title: "Seeing what a job does", options: watchOptions()},
		{title: "Placement", options: append(mappingOptions(), placementOptions()...)},
		{title: "Hosts", options: hostOptions()},
		{title: "Many jobs on one set of hosts", options: poolOptions()},
		{title: "Reaching other hosts", options: launcherOptions()},
		{title: "MPI and PMI", options: mpiOptions()},
		{title: "Information", options: informationOptions()},
		{title: "For scripts of Open MPI and Intel MPI", options: foreignOptions(), isForeign: true},
		{title: "Accepted, with no effect", options: ignoredOptions(), isForeign: true},
		{title: "Not supported", options: refusedOptions(), isForeign: true},
	}
}

func (t table) rows(yield func(*option) bool) {
	for _, s := range t {
		for i := range s.options {
			if !yield(&s.options[i]) {
				return
			}
		}
	}
}

// find looks an option up. As in Hydra, it may have any number of dashes and any case, but -H and -N are not -h and -n.
// It returns nil for an unknown option.
func (t table) find(word string) *option {
	name := plainName(word)
	for o := range t.rows {
		for known := range strings.FieldsSeq(o.names) {
			if known == name {
				return o
			}
		}
	}
	return nil
}

func plainName(word string) string {
	name := strings.TrimLeft(word, "-")
	if name == "H" || name == "N" {
		return name
	}
	return strings.ToLower(name)
}

// nearest returns the name of the one working option that a word is a slip of the fingers or short for, or "". Names that are merely
// alike, such as cpus-per-proc and gpus-per-proc, mean different things.
func (t table) nearest(word string) string {
	bare := strings.NewReplacer("-", "", "_", "")
	typed := bare.Replace(strings.ToLower(word))
	var found *option
	best := ""
	for o := range t.rows {
		for known := range strings.FieldsSeq(o.names) {
			isStart := len(typed) >= 6 && strings.HasPrefix(known, typed) && !strings.Contains(known, "-")
			if o.refusal != "" || o == found || (!isStart && !isSlipFor(typed, bare.Replace(known))) {
				continue
			}
			if found != nil {
				return ""
			}
			found, best = o, known
		}
	}
	return best
}

func isSlipFor(typed, name string) bool {
	const shortest = 4                                                   // In shorter names, one letter makes another word.
	if strings.TrimRight(typed, "0123456789") == name || typed == name { // as in -np4
		return true
	}
	if len(typed) < shortest || len(name) < shortest || typed[0] != name[0] {
		return false
	}
	distance := levenshtein.ComputeDistance(typed, name)
	isSwap := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(name))))
	return distance == 1 || isSwap
}

// means returns the action of an option that is short for another. In the other's values, $ stands for its own.
func means(words string) func(*parser, []string) error {
	return func(p *parser, own []string) error {
		fields := strings.Fields(words)
		values := fields[1:]
		for i := range values {
			if len(own) > 0 {
				values[i] = strings.ReplaceAll(values[i], "$", own[0])
			}
		}
		original := p.current
		defer func() { p.current = original }()
		if len(values) > 0 { // The other option may keep the setting, to read its value later.
			p.current.given = values
		}
		return p.table.find(fields[0]).apply(p, values)
	}
}

// on returns the action of an option that takes no value and cannot fail.
func on(set func(p *parser)) func(*parser, []string) error {
	return func(p *parser, _ []string) error {
		set(p)
		return nil
	}
}

func number(text string, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("not a whole number from 1 to %d", most)
	}
	return n, nil
}

func duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return 0, errors.New("not a time such as 90 or 1m30s")
	}
	return d, nil
}
