package program

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// defaultPath is searched when there is no PATH.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// A search looks for programs by name. It looks for a bare name in the first folders, then on PATH, and last in the
// working directory, as Open MPI's launcher does.
type search struct {
	dir   string   // The working directory, from which relative names start. It is empty for this process's own.
	first []string // The folders of -path.
	path  string   // The value of PATH.
}

// launcherSearch returns the search for an app's own program. If the ranks have no PATH, this process's counts.
func launcherSearch(app spec.App) search {
	path, isSet := app.Env.Lookup("PATH")
	if !isSet {
		path = cmp.Or(os.Getenv("PATH"), defaultPath)
	}
	return search{dir: app.Dir, first: app.Path, path: path}
}

// wrapperSearch returns the search that an app's program would make for another. It knows only the ranks' environment.
func wrapperSearch(app spec.App) search {
	path, isSet := app.Env.Lookup("PATH")
	if !isSet {
		path = defaultPath
	}
	return search{dir: app.Dir, path: path}
}

// find returns the path to execute from within the working directory. If there is none, the path is empty, and the error
// refuses the first file of that name that cannot be run. Without such a file the error is nil.
func (s search) find(name string) (string, error) {
	var refusal error
	for _, path := range s.candidates(name) {
		err := checkProgram(within(s.dir, path))
		if err == nil {
			return path, nil
		}
		isAbsent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
		isInClosedFolder := errors.Is(err, errUnreachable) && path != name // A shell passes over such a folder of PATH too.
		if refusal == nil && !isAbsent && !isInClosedFolder {
			refusal = refuse(msg.StatusCannotRun, path, err.Error())
		}
	}
	return "", refusal
}

// fullPath returns the name of a program from this process's working directory, or "" if none can be run.
func (s search) fullPath(name string) string {
	path, _ := s.find(name)
	if path == "" {
		return ""
	}
	return within(s.dir, path)
}

// candidates returns the paths to try, in order.
func (s search) candidates(name string) []string {
	switch {
	case filepath.IsAbs(name):
		return []string{name}
	case strings.Contains(name, "/"): // Hydra joins a spawn's path to such a name too.
		return append(joinAll(s.first, name), name)
	}
	return joinAll(slices.Concat(s.first, filepath.SplitList(s.path), []string{"."}), name)
}

func joinAll(folders []string, name string) []string {
	paths := make([]string, len(folders))
	for i, folder := range folders {
		paths[i] = cmp.Or(folder, ".") + "/" + name
	}
	return paths
}

var errUnreachable = errors.New("permission denied to a directory on the way")

func checkProgram(path string) error {
	var stat unix.Stat_t
	switch err := unix.Stat(path, &stat); {
	case errors.Is(err, unix.EACCES):
		return errUnreachable
	case err != nil:
		return err
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return errors.New("it is a directory")
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return errors.New("it is not a regular file")
	case stat.Mode&0o111 == 0:
		return errors.New("it is not executable (chmod +x)")
	}
	return unix.Access(path, unix.X_OK)
}

// FindTool returns the first of some programs that is on PATH, or "". It passes over relative folders, since the user has
// not asked for this program to be run. It may block.
func FindTool(env spec.Env, names ...string) string {
	for _, name := range names {
		for _, path := range launcherSearch(spec.App{Env: env}).candidates(name) {
			if filepath.IsAbs(path) && checkProgram(path) == nil {
				return path
			}
		}
	}
	return ""
}

// findProgram returns the path to execute from within the app's folder. Any error is a [*Refusal].
func findProgram(app spec.App) (string, error) {
	name := app.Args[0]
	if err := checkFolder(app.Dir); err != nil {
		status := msg.StatusCannotRun
		if errors.Is(err, fs.ErrNotExist) {
			status = msg.StatusNotFound
		}
		return "", refuse(status, name, fmt.Sprintf("cannot enter the working directory %s: %v", app.Dir, err))
	}
	path, err := launcherSearch(app).find(name)
	if path == "" && err == nil {
		err = refuse(msg.StatusNotFound, name, whyMissing(app))
	}
	return path, err
}
