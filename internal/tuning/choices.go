package tuning

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/spec"
)

// choices are what a user or a site has told one library, by variable or by file.
type choices struct {
	// names are those of the variables, and of the files' keys in the form of variables.
	names []string
	// exclusions has, for a variable that lists components, those for fabrics that the installation's own file leaves out.
	// That is no choice against leaving out more of them, but the variable replaces the file's list, and so must repeat it.
	exclusions map[string][]string
}

// valueFor returns the value to give a row's variable, or "" to leave it alone.
func (c *choices) valueFor(r row) string {
	if c.hasAny(r.name + " " + r.yieldsTo) {
		return ""
	}
	already := c.exclusions[r.name]
	if already == nil {
		return r.value
	}
	more := slices.DeleteFunc(excludedBy(r.value), func(component string) bool { return slices.Contains(already, component) })
	if len(more) == 0 {
		return ""
	}
	return "^" + strings.Join(slices.Concat(already, more), ",")
}

// hasAny takes patterns like those of [row.yieldsTo].
func (c *choices) hasAny(patterns string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		start, isStart := strings.CutSuffix(pattern, "*")
		if slices.ContainsFunc(c.names, func(name string) bool { return name == pattern || (isStart && strings.HasPrefix(name, start)) }) {
			return true
		}
	}
	return false
}

// excludedBy returns the components that a list such as ^a,b leaves out, and nil for a list of those to use.
func excludedBy(list string) []string {
	components, isExclusion := strings.CutPrefix(list, "^")
	if !isExclusion {
		return nil
	}
	return strings.Split(components, ",")
}

func namesIn(env spec.Env) (names []string) {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names
}

// readKeys returns the KEY = VALUE lines of a file, whose name is absolute. Of any other line, such as --mca KEY VALUE,
// each word counts as a key with no value. A file that is not there has no keys, and is no error.
func readKeys(root fs.FS, name string) (keys spec.Env, err error) {
	const largest = 1 << 20
	name = inTree(name)
	info, err := fs.Stat(root, name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(), info.Size() > largest: // A named pipe would wait for a writer.
		return nil, fs.ErrInvalid
	}
	text, err := fs.ReadFile(root, name)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		key, value, isPair := strings.Cut(line, "=")
		switch {
		case strings.HasPrefix(line, "#"):
		case isPair && len(strings.Fields(key)) == 1:
			keys = append(keys, strings.TrimSpace(key)+"="+strings.TrimSpace(value))
		default:
			keys = append(keys, strings.Fields(line)...)
		}
	}
	return keys, err
}

// inTree turns an absolute name into that of an [fs.FS].
func inTree(name string) string { return strings.TrimPrefix(filepath.Clean(name), "/") }

// fromFolder returns the absolute name of what a rank in the folder dir finds at path.
func fromFolder(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
