package cmdline

import (
	"errors"
	"fmt"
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
	refusal     string // refusal says why the option is not supported, or what to use instead.
	apply       func(p *parser, values []string) error
	// read takes the place of apply for an option that prints a text and ends the reading.
	read func(r *reader, rest []string)
}

// A section is a group of rows under a heading.
type section struct {
	title     string
	options   []option
	onRequest bool // Only -help all lists the section.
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
		{title: "Placement", options: placementOptions()},
		{title: "Hosts", options: hostOptions()},
		{title: "Reaching other hosts", options: launcherOptions()},
		{title: "MPI and PMI", options: mpiOptions()},
		{title: "Information", options: informationOptions()},
		{title: "Accepted, with no effect", options: ignoredOptions(), onRequest: true},
		{title: "Not supported", options: refusedOptions(), onRequest: true},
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
	name := strings.TrimLeft(word, "-")
	if name != "H" && name != "N" {
		name = strings.ToLower(name)
	}
	for o := range t.rows {
		for known := range strings.FieldsSeq(o.names) {
			if known == name {
				return o
			}
		}
	}
	return nil
}

// nearest returns the option's name that a mistyped word most likely stands for, or "".
func (t table) nearest(word string) string {
	name := strings.ToLower(strings.TrimLeft(word, "-"))
	best, least := "", min((len(name)+2)/3, 3)+1 // A third of the letters may be wrong.
	for o := range t.rows {
		for known := range strings.FieldsSeq(o.names) {
			distance := levenshtein.ComputeDistance(name, known)
			if len(name) >= 4 && strings.HasPrefix(known, name) {
				distance = 1 // The word is an abbreviation.
			}
			if distance < least && distance < len(name) {
				best, least = known, distance
			}
		}
	}
	return best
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
