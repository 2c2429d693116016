package cmdline

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// An option is a row of the table. A row with neither apply nor refusal is accepted, and has no effect.
type option struct {
	names      string // separated by spaces, the main one first
	values     string // a word for each that it takes
	help       string // a phrase of at most 66 characters, for the list
	detail     string // whole sentences, for the option's own help and the reference
	variables  string // separated by spaces; the first that is set stands for the option, unless that is given
	perProgram bool   // it belongs to one program, and not to the whole job
	refusal    string // why it is not supported, or what to use instead
	apply      func(p *parser, values []string) error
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
