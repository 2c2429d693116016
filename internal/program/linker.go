package program

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// A linker follows the libraries that programs need, about as the dynamic loader does, and notes what it sees of MPI.
// It leaves out the loader's cache, and has the cache's usual folders in its place.
type linker struct {
	dir     string   // The ranks' working directory, from which relative folders start.
	folders []string // Where it looks for a library. Once an MPI needs PMIx, that MPI's own folders come first.
	seen    map[string]bool

	linksMPI bool // A file names an MPI library.
	need     Need

	mpiFile    string   // The first such library whose own file has been found, too.
	mpiFolders []string // Where that one was looked for.
}

func newLinker(app spec.App) *linker {
	path, _ := app.Env.Lookup("LD_LIBRARY_PATH")
	return &linker{dir: app.Dir, folders: append(allWithin(app.Dir, path), systemFolders()...), seen: map[string]bool{}}
}

// systemFolders is a variable so that tests can hide what the machine has installed.
var systemFolders = func() []string {
	triplet := map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[runtime.GOARCH]
	return []string{"/usr/local/lib", "/usr/lib/" + triplet, "/usr/lib64", "/usr/lib"}
}

// followProgram follows the libraries of a program, and reports whether it is an ELF file.
func (l *linker) followProgram(path string) (isELF bool) { return l.follow(path, nil, false) }

// follow looks at the libraries that a file needs, and at theirs until it has found an MPI library and seen what that
// needs. The inherited folders are those in which the file itself was looked for.
func (l *linker) follow(path string, inherited []string, fileIsMPI bool) (isELF bool) {
	opened, err := sys.Open(path)
	if err != nil {
		return false
	}
	defer opened.Close()
	file, err := elf.NewFile(opened)
	if err != nil {
		return false
	}
	needed, _ := file.ImportedLibraries() // A static program has none.
	var folders []string
	for _, name := range needed {
		isNew := !l.seen[name] || name == LibpmixName // What libpmix shows depends on who needs it.
		if !isNew || isBasic(name) {
			continue
		}
		l.seen[name] = true
		if folders == nil {
			folders = slices.Concat(l.runPaths(file, path), inherited, l.folders)
		}
		library := findLibrary(name, folders)
		if isMPI(name) {
			l.linksMPI = true
			if l.mpiFile == "" {
				l.mpiFile, l.mpiFolders = library, folders
			}
		}
		if need := needShownBy(name, fileIsMPI); need != NoKnownNeed {
			l.need = max(l.need, need)
			l.folders = folders
			l.preferFolderOf(library)
		}
		mayShowMore := l.need == NoKnownNeed && !fileIsMPI && (isMPI(name) || !l.linksMPI)
		if library != "" && mayShowMore {
			l.follow(library, folders, isMPI(name))
		}
	}
	return true
}

// preferFolderOf has the linker look beside a library first. It does nothing for "".
func (l *linker) preferFolderOf(library string) {
	if library != "" {
		l.folders = slices.Concat([]string{filepath.Dir(library)}, l.folders)
	}
}

// runPaths returns the folders that a file itself names for its libraries.
func (l *linker) runPaths(file *elf.File, path string) (folders []string) {
	resolved, _ := filepath.EvalSymlinks(path)
	origin := strings.NewReplacer("${ORIGIN}", filepath.Dir(resolved), "$ORIGIN", filepath.Dir(resolved))
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := file.DynString(tag)
		for _, list := range lists {
			for _, folder := range filepath.SplitList(list) {
				if !strings.HasPrefix(folder, "$") { // The origin is named from this process's working directory already.
					folder = within(l.dir, folder)
				}
				folders = append(folders, origin.Replace(folder))
			}
		}
	}
	return folders
}

// findLibrary returns the path of a library in the first folder that has it, or "".
func findLibrary(name string, folders []string) string {
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// isBasic reports whether a library is one of the commonest, which are not worth a look.
func isBasic(name string) bool {
	stem, _, _ := strings.Cut(name, ".so")
	return strings.HasPrefix(stem, "ld-") ||
		slices.Contains([]string{"libc", "libm", "libdl", "librt", "libpthread", "libstdc++", "libgcc_s", "libgfortran", "libgomp"}, stem)
}
