package cmdline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/textfile"
)

// tune is -tune. Open MPI's files are text, with commas between their names. Intel's one file is binary, and its library reads it.
func tune(p *parser, v []string) error {
	for name := range strings.SplitSeq(v[0], ",") {
		text, err := readKeyFile(name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && name == "ft-mpi": // Open MPI 5 installs that one.
			err = means("-with-ft ulfm")(p, nil)
		case err != nil:
		case strings.Contains(text, "\x00"):
			err = tuneIntel(p, name)
		default:
			err = applyKeyFile(p, name, text, "OMPI_MCA_")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func tuneIntel(p *parser, name string) error {
	path, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	return setVariable(p, []string{"I_MPI_TUNING_BIN", path})
}

func readKeyFile(name string) (string, error) {
	text, err := textfile.Read(name, maxConfigBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return "", fmt.Errorf("longer than the limit of %d MiB", maxConfigBytes>>20)
	}
	return text, err
}

// applyKeyFile takes lines of KEY = VALUE, and lines of -x and --mca. The prefix is as for setKey.
func applyKeyFile(p *parser, name, text, prefix string) error {
	if p.isInKeyFile {
		return errors.New("a file of keys cannot name another")
	}
	p.isInKeyFile = true
	defer func() { p.isInKeyFile = false }()
	at := position{source: name}
	for line := range strings.SplitSeq(textfile.WithLineFeeds(text), "\n") {
		at.line++
		if err := applyKeyLine(p, strings.TrimSpace(line), prefix); err != nil {
			return fmt.Errorf("%s%w", at, err)
		}
	}
	return nil
}

func applyKeyLine(p *parser, line, prefix string) error {
	errForm := errors.New("not KEY = VALUE, -x NAME=VALUE or --mca KEY VALUE")
	if line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
		return nil
	}
	if !strings.HasPrefix(line, "-") {
		name, value, isPair := strings.Cut(line, "=")
		if !isPair {
			return errForm
		}
		name, value = strings.TrimSpace(name), strings.Trim(strings.TrimSpace(value), `"`)
		if err := setKey(prefix)(p, []string{name, value}); err != nil {
			return fmt.Errorf("%s: %w", brief(name), err)
		}
		return nil
	}
	words, err := splitWords(line)
	for err == nil && len(words) > 0 {
		switch option := strings.TrimLeft(words[0], "-"); {
		case option == "x" && len(words) >= 2:
			err, words = exportVariable(p, words[1:2]), words[2:]
		case option == "mca" && len(words) >= 3:
			err, words = setKey(prefix)(p, words[1:3]), words[3:]
		default:
			err = errForm
		}
	}
	return err
}

// heedUsersKeyFiles takes the launcher's keys from the files in which a user keeps them for every run of Open MPI. The library
// reads its own from there by itself.
func (p *parser) heedUsersKeyFiles(args []string) error {
	_, home := p.env.First("HOME")
	if home == "" {
		return nil
	}
	for _, folder := range []string{".openmpi", ".prte"} {
		name := filepath.Join(home, folder, "mca-params.conf")
		if _, err := os.Stat(name); err != nil || !program.LinksOpenMPI(spec.App{Args: args, Env: p.env}) {
			continue
		}
		text, err := readKeyFile(name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		p.current = setting{spelling: name, fromVariable: true}
		if err := applyKeyFile(p, name, text, ""); err != nil {
			return err
		}
	}
	return nil
}
