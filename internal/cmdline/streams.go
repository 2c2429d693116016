package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/spec"
)

const rankLabel = "[%r] "

// streamState is what cannot be settled until all options are read.
type streamState struct {
	timestamps                           bool
	stdin, from, interactive, tee, panes setting // These settings are kept so that a message can name them.
}

func streamOptions() []option {
	return []option{
		{names: "l prepend-rank tag-output label", help: "label each line with its rank, as [0]",
			apply: on(func(p *parser) { p.Job.Output.Prefix = rankLabel })},
		{names: "prepend-pattern", values: "PATTERN", help: "label each line with PATTERN",
			detail: "In a pattern, %r is the rank, %g its group (0, then one more for each spawn), %p its node's number, %h its host, " +
				"%t the whole seconds since the start, %T the time of day, and %% a percent sign.",
			apply: func(p *parser, v []string) error {
				p.Job.Output.Prefix = spec.Pattern(v[0])
				return p.Job.Output.Prefix.Check()
			}},
		{names: "timestamp-output prepend-timestamp", help: "put the time of day before each line and its label",
			apply: on(func(p *parser) { p.streams.timestamps = true })},
		{names: "outfile-pattern outfile", values: "PATTERN", help: "write stdout to the files that PATTERN names, such as log/%r.out",
			detail: "The codes are those of -prepend-pattern. Folders are made, and files start empty.",
			apply:  func(p *parser, v []string) error { return setFile(&p.Job.Output.OutFile, v[0]) }},
		{names: "errfile-pattern errfile", values: "PATTERN", help: "write stderr to the files that PATTERN names",
			apply: func(p *parser, v []string) error { return setFile(&p.Job.Output.ErrFile, v[0]) }},
		{names: "tee", help: "show the output that goes to files as well",
			apply: on(func(p *parser) { p.Job.Output.Tee, p.streams.tee = true, p.current })},
		{names: "output-filename", values: "DIR", help: "copy output to DIR/1/rank.R/stdout and stderr",
			detail: "With DIR:nocopy it goes to the files only.", apply: setOutputFolder},
		{names: "output-from", values: "RANKS", help: "show only the output of these ranks, such as 0 or 0,4-7",
			apply: func(p *parser, v []string) error {
				ranks, err := chooseRanks(v[0])
				p.Job.Output.From, p.streams.from = &ranks, p.current
				return err
			}},
		{names: "merge-stderr-to-stdout", help: "make each rank's stderr its stdout",
			apply: on(func(p *parser) { p.Job.Node.MergeStderr = true })},
		{names: "output", values: "LIST", help: "any of tag, timestamp, merge, dir=DIR and file=NAME, with commas",
			detail: "dir= is -output-filename, and file= copies output to NAME.R.out and NAME.R.err. After :nocopy it goes to the files only.", apply: setOutputModes},
		{names: "stdin s", values: "RANKS", help: "who reads stdin: all, none, or ranks such as 0,4-7 (default 0)",
			detail: "The others read end of file.",
			apply: func(p *parser, v []string) (err error) {
				p.streams.stdin = p.current
				p.Job.Node.Stdin, err = chooseRanks(v[0])
				if err != nil && p.current.name() == "s" {
					return fmt.Errorf("%w; for Open MPI's -s, %s", err, preloadAdvice)
				}
				return err
			}},
		{names: "interactive", help: "send Ctrl-C to the rank that reads stdin, and end nothing",
			detail: "It suits gdb or a Python prompt. Exactly one rank must read stdin.",
			apply:  on(func(p *parser) { p.Job.Node.Interactive, p.streams.interactive = true, p.current })},
		{names: "panes", values: "RANKS|all", help: "give each of these ranks a terminal of its own, as a pane of tmux",
			detail: "It suits a debugger, such as gdb or pdb, on any host. Keys and Ctrl-C go to that rank alone. " +
				"Outside tmux, mpiexec opens one. A pane's last screen stays until you close it.",
			apply: func(p *parser, v []string) (err error) {
				p.streams.panes = p.current
				p.Job.Output.Panes, err = chooseRanks(v[0])
				return err
			}},
	}
}

func setFile(file *spec.Pattern, pattern string) error {
	if pattern == "" {
		return errEmpty
	}
	*file = spec.Pattern(pattern)
	return file.Check()
}

func setOutputFolder(p *parser, v []string) error {
	dir, filesOnly := strings.CutSuffix(v[0], ":nocopy")
	if dir == "" {
		return errEmpty
	}
	folder := spec.Pattern(strings.ReplaceAll(dir, "%", "%%") + "/1/rank.%r/")
	p.Job.Output.OutFile, p.Job.Output.ErrFile, p.Job.Output.Tee = folder+"stdout", folder+"stderr", !filesOnly
	return nil
}

func setOutputModes(p *parser, v []string) error {
	const modes = "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout directory filename xml nocopy raw"
	output, copies := &p.Job.Output, true
	for _, item := range strings.FieldsFunc(v[0], func(r rune) bool { return r == ',' || r == ':' }) {
		mode, name, _ := strings.Cut(item, "=")
		switch mode = mapping.InFull(mode, modes); {
		case mode == "tag", mode == "tag-fullname", mode == "rank":
			output.Prefix = rankLabel
		case mode == "tag-detailed":
			output.Prefix = "[%r@%h] "
		case mode == "timestamp":
			p.streams.timestamps = true
		case mode == "merge-stderr-to-stdout":
			p.Job.Node.MergeStderr = true
		case mode == "directory" && name != "":
			if err := setOutputFolder(p, []string{name}); err != nil {
				return err
			}
		case mode == "filename" && name != "":
			stem := spec.Pattern(strings.ReplaceAll(name, "%", "%%") + ".%r")
			output.OutFile, output.ErrFile, output.Tee = stem+".out", stem+".err", true
		case mode == "nocopy":
			copies = false
		case mode == "raw": // An unfinished line is shown soon anyway.
		case mode == "xml":
			return errors.New("not supported: " + xmlAdvice)
		default:
			return fmt.Errorf("%s is not tag, timestamp, merge-stderr-to-stdout, dir=DIR or file=NAME", brief(item))
		}
	}
	output.Tee = output.Tee && copies
	return nil
}

func chooseRanks(text string) (spec.Ranks, error) {
	if all := strings.EqualFold(text, "all"); all || strings.EqualFold(text, "none") {
		return spec.Ranks{All: all}, nil
	}
	var ranges [][2]int
	for part := range strings.SplitSeq(text, ",") {
		low, high, isRange := strings.Cut(part, "-")
		if !isRange {
			high = low
		}
		first, firstErr := strconv.Atoi(low)
		last, lastErr := strconv.Atoi(high)
		if firstErr != nil || lastErr != nil || first > last {
			return spec.Ranks{}, errors.New("not all, none, or ranks such as 0,4-7")
		} else if last >= spec.MaxRanks {
			return spec.Ranks{}, fmt.Errorf("there is no rank %d", last)
		}
		ranges = append(ranges, [2]int{first, last})
	}
	slices.SortFunc(ranges, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	var ranks spec.Ranks
	next := 0 // Ranges may overlap.
	for _, r := range ranges {
		for next = max(next, r[0]); next <= r[1]; next++ {
			ranks.List = append(ranks.List, next)
		}
	}
	return ranks, nil
}

func (said streamState) finish(job *spec.Job) error {
	output, stdin, size := &job.Output, &job.Node.Stdin, spec.Size(job.Apps)
	if said.timestamps {
		output.Prefix = "%T " + output.Prefix
	}
	if err := cmp.Or(checkRanks(stdin, size, said.stdin), checkRanks(output.From, size, said.from)); err != nil {
		return err
	}
	if err := said.finishPanes(job); err != nil {
		return err
	}
	if readers := stdin.Count(size); job.Node.Interactive && readers != 1 {
		return fmt.Errorf("%s needs exactly one rank to read stdin, and %s gives it to %d", said.interactive, said.stdin, readers)
	}
	if output.Tee && output.OutFile == "" && output.ErrFile == "" {
		return fmt.Errorf("%s needs -outfile-pattern or -errfile-pattern", said.tee)
	}
	return nil
}

// finishPanes takes stdin from rank 0 if that has a pane. It refuses an option that gives stdin to a rank that has one.
func (said streamState) finishPanes(job *spec.Job) error {
	panes, stdin, size := &job.Output.Panes, &job.Node.Stdin, spec.Size(job.Apps)
	if job.Node.Singleton != nil { // Muster does not start a singleton's rank, so this default cannot apply.
		*panes = spec.Ranks{}
	}
	if err := checkRanks(panes, size, said.panes); err != nil {
		return err
	}
	numbers := panes.Numbers(size)
	at := slices.IndexFunc(numbers, stdin.Has)
	switch {
	case at < 0:
		return nil
	case said.stdin.option != nil:
		return fmt.Errorf("%s: rank %d cannot read stdin, since it reads its pane under %s", said.stdin, numbers[at], said.panes)
	case job.Node.Interactive:
		return fmt.Errorf("%s: rank 0 has its keys from its pane under %s; choose another rank with -stdin", said.interactive, said.panes)
	}
	*stdin = spec.Ranks{}
	return nil
}

func checkRanks(ranks *spec.Ranks, size int, cause setting) error {
	if ranks == nil || len(ranks.List) == 0 {
		return nil
	}
	if last := slices.Max(ranks.List); last >= size {
		return fmt.Errorf("%s: there is no rank %d; the job's last is %d", cause, last, size-1)
	}
	return nil
}
