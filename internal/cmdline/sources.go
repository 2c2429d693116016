package cmdline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/textfile"
)

// Both limits are on all config files of a command together, since one may name others.
const (
	maxConfigFiles = 64
	maxConfigBytes = 16 << 20
)

const timeoutVariables = "MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT"

const maxPrograms = 1 << 16

// A reader gathers the settings and programs of all sources. It checks their grammar, but not their values.
type reader struct {
	table        table
	env          spec.Env
	seen         map[*option]bool
	setTimeout   func(time.Duration)
	isInAppFile  bool
	files, bytes int // They count the config files that have been read so far.

	text     string    // text is to be printed, and then nothing else is done.
	defaults []setting // defaults are for the job or for every program. The weakest is first.
	programs []segment // Each program has only the settings that are its own.
}

func newReader(env spec.Env) *reader {
	return &reader{table: newTable(), env: env, seen: map[*option]bool{}}
}

// readAll begins with the command line, so that -help works whatever is wrong with the other sources.
func (r *reader) readAll(args []string) error {
	if slices.Equal(args, []string{"-V"}) { // With a program, -V is Hydra's -verbose.
		args = []string{"-version"}
	}
	words := make([]word, len(args))
	for i, arg := range args {
		words[i].text = arg
	}
	command, err := r.readSegments(words)
	if err != nil || r.text != "" {
		return err
	}
	options, err := r.readDefaultOptions()
	if err != nil || r.text != "" {
		return err
	}
	var given []setting
	for _, seg := range slices.Concat(options, command) {
		given = append(given, seg.settings...)
	}
	r.tellTimeout(given)
	if err := r.readDefaultFile(); err != nil {
		return err
	}
	for _, segments := range [][]segment{options, command} {
		if err := r.add(segments); err != nil {
			return err
		}
	}
	if len(command[0].args) > 0 && len(r.programs) > len(command) {
		i := slices.IndexFunc(r.programs, func(s segment) bool { return s.at != position{} })
		return fmt.Errorf("%sthe file runs %s, and the command line %s; name programs in one place",
			r.programs[i].at, brief(r.programs[i].args[0]), brief(command[0].args[0]))
	}
	if len(r.programs) == 0 {
		r.programs = []segment{{}} // A singleton's job names no program.
	}
	variables, err := r.readVariables()
	r.defaults = slices.Concat(variables, keysIn(r.env), r.defaults)
	return err
}

// tellTimeout passes on the last -timeout among some settings, or else that of the environment.
func (r *reader) tellTimeout(settings []setting) {
	_, text := r.env.First(timeoutVariables)
	for _, s := range settings {
		if s.variables == timeoutVariables {
			text = s.given[0]
		}
	}
	timeout, _ := duration(text) // A bad one counts as none here, and is refused when it is applied.
	r.setTimeout(timeout)
}

func (r *reader) readDefaultOptions() ([]segment, error) {
	const name = "MUSTER_OPTIONS"
	text, _ := r.env.Lookup(name)
	lines, err := splitLines(text, position{source: name})
	if err != nil {
		return nil, err
	}
	segments, err := r.readSegments(slices.Concat(lines...))
	if len(segments) > 0 && len(segments[0].args) > 0 {
		return nil, fmt.Errorf("%s: %s is not an option", name, brief(segments[0].args[0]))
	}
	return segments, err
}

func (r *reader) readDefaultFile() error {
	if r.seen[r.table.find(configFileOption)] || r.seen[r.table.find(appFileOption)] {
		return nil
	}
	if name, _ := r.env.Lookup("HYDRA_CONFIG_FILE"); name != "" {
		return r.readFile(name, "HYDRA_CONFIG_FILE="+brief(name))
	}
	if home, _ := r.env.Lookup("HOME"); home != "" {
		name := filepath.Join(home, ".mpiexec.hydra.conf")
		if _, err := os.Stat(name); err == nil { // After su, HOME may be a folder that we cannot even search.
			return r.readFile(name, name)
		}
	}
	return nil
}

// add sorts the settings of a command into the job's and each program's. The config files that it names go first,
// so that it overrides them.
func (r *reader) add(segments []segment) error {
	for _, seg := range segments {
		for _, s := range seg.settings {
			if err := r.readFileOf(s); err != nil {
				return err
			}
		}
	}
	for _, seg := range segments {
		program := segment{args: seg.args, at: seg.at}
		for _, s := range seg.settings {
			if len(seg.args) > 0 && (s.perProgram || s.firstForAll && (len(r.programs) > 0 || r.isInAppFile)) {
				program.settings = append(program.settings, s)
			} else {
				r.defaults = append(r.defaults, s)
			}
		}
		if len(program.args) > 0 {
			r.programs = append(r.programs, program)
		}
		if len(r.programs) > maxPrograms {
			return fmt.Errorf("%smore programs than the limit of %d", seg.at, maxPrograms)
		}
	}
	return nil
}

// readFileOf does nothing for an option that names no file of options.
func (r *reader) readFileOf(s setting) error {
	if s.names != configFileOption && s.names != appFileOption {
		return nil
	}
	wasInAppFile := r.isInAppFile
	defer func() { r.isInAppFile = wasInAppFile }()
	r.isInAppFile = s.names == appFileOption
	return r.readFile(s.given[0], s.String())
}

// readFile adds each line of a config file. The cause is the option or variable that named the file, for messages.
func (r *reader) readFile(name, cause string) error {
	r.files++
	if r.files > maxConfigFiles {
		return fmt.Errorf("%s: more than the limit of %d config files; does one include itself?", cause, maxConfigFiles)
	}
	text, err := textfile.Read(name, maxConfigBytes-r.bytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return fmt.Errorf("%s: more than the limit of %d MiB of config files", cause, maxConfigBytes>>20)
	} else if err != nil {
		return fmt.Errorf("%s: %w", cause, err)
	}
	r.bytes += len(text)
	lines, err := splitLines(text, position{name, 1})
	if err != nil {
		return err
	}
	for _, line := range lines {
		segments, err := r.readSegments(line)
		if err != nil {
			return err
		}
		if err := r.add(segments); err != nil {
			return err
		}
	}
	return nil
}
