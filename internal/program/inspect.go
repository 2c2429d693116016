package program

import (
	"cmp"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

const (
	openMPI = "libmpi.so.40" // from Open MPI 3 on
	// LibpmixName is the file name of OpenPMIx's library.
	LibpmixName = "libpmix.so.2"
)

// A Need says what is known of a program's need for PMIx before it runs. No look at a wrapper can rule out that it runs
// Open MPI, so the need does not decide whether PMIx is offered: only [Profile.OnlyPMI] does.
type Need int

// The needs, from weakest to strongest.
const (
	NoKnownNeed  Need = iota
	MaybeOpenMPI      // It may load an Open MPI that is installed.
	OnLibpmix         // It links another MPI that is built on libpmix.
	OpenMPI           // It links Open MPI.
)

// A Profile says which MPI a command uses, as far as its files tell.
type Profile struct {
	Use  spec.MPIUse
	Need Need
	// Libpmix is the library to serve it with. It is empty if there is none, or if no need is known.
	Libpmix string
	// OnlyPMI says that the program itself links an MPI library that has been found, and that has no use for PMIx.
	OnlyPMI bool
	// MayRunORTE says that the program does not link MPI itself, and has the launcher of Open MPI 4 at hand.
	MayRunORTE bool
}

// inspect looks at a program, which is at path, and at any that its arguments name, as those of gdb or env do.
func inspect(path string, app spec.App) Profile {
	var found Profile
	var loaders []string // programs that run code that is not in them
	search := newSearch(app)
	look := func(program string) {
		if isELF := search.follow(program, nil, false, &found); !isELF {
			loaders = append(loaders, program, interpreterOf(program))
		} else if isInterpreter(filepath.Base(program)) {
			loaders = append(loaders, program)
		}
	}
	look(path)
	found.OnlyPMI = found.Need == NoKnownNeed && search.foundMPI && !tellsIntelToUsePMIx(app.Env)
	for _, word := range programWords(app.Args[1:]) {
		if found.Use != spec.NoMPI {
			break
		} else if program := programInArgument(word, wrapperSearch(app)); program != "" {
			look(program)
			if found.Use != spec.NoMPI {
				found.Use = spec.MPINamed
				if runs(app.Args, word, launcherSearch(app), wrapperSearch(app)) {
					found.Use = spec.MPIWrapped
				}
			}
		}
	}
	if found.Use == spec.NoMPI && loaders != nil {
		if mpi := search.installed(loaders, app.Env); mpi != "" {
			found.Need = MaybeOpenMPI
			search.prefer(filepath.Dir(mpi))
		}
	}
	if found.Need != NoKnownNeed {
		found.Libpmix = search.library(app.Env)
		found.MayRunORTE = found.Use != spec.MPILinked && (search.isOpenMPI4() || wrapperSearch(app).fullPath("orterun") != "")
	}
	return found
}

// LinksOpenMPI reports whether an app's own program does. It may block.
func LinksOpenMPI(app spec.App) bool {
	var found Profile
	if len(app.Args) > 0 {
		newSearch(app).follow(launcherSearch(app).fullPath(app.Args[0]), nil, false, &found)
	}
	return found.Need == OpenMPI
}

// anyLibpmix returns the libpmix for a program of which nothing is known, or "".
func anyLibpmix(app spec.App) string {
	search, env := newSearch(app), app.Env
	if mpi := search.installed(nil, env); mpi != "" {
		search.prefer(filepath.Dir(mpi))
	}
	return search.library(env)
}

// programWords returns the arguments that may name a program, and the paths within a command such as that of `sh -c`.
func programWords(args []string) (words []string) {
	const most = 64 // a program that is wrapped comes before its own long list of files
	for _, arg := range args[:min(len(args), most)] {
		words = append(words, arg)
		for _, word := range splitAt(arg, " \t\n;&|<>()'\"") {
			if word != arg && strings.Contains(word, "/") {
				words = append(words, word)
			}
		}
	}
	return words[:min(len(words), most)]
}

// programInArgument returns the full path of the program that a word among the arguments names, or "".
func programInArgument(word string, programs search) string {
	if word == "" || word[0] == '-' {
		return ""
	}
	if strings.ContainsAny(word, " \n") && !strings.Contains(word, "/") {
		word = "./" + word // It is most likely a shell's command, and not worth a look in each folder of PATH.
	}
	return programs.fullPath(word)
}

// A linker finds libraries about as the dynamic loader does. It leaves out the loader's cache, whose usual folders it has.
type linker struct {
	dir      string
	folders  []string
	seen     map[string]bool
	foundMPI bool // its file, and not only its name
}

func newSearch(app spec.App) *linker {
	path, _ := app.Env.Lookup("LD_LIBRARY_PATH")
	return &linker{dir: app.Dir, folders: append(allWithin(app.Dir, path), systemFolders()...), seen: map[string]bool{}}
}

var systemFolders = func() []string { // tests replace it
	triplet := map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[runtime.GOARCH]
	return []string{"/usr/local/lib", "/usr/lib/" + triplet, "/usr/lib64", "/usr/lib"}
}

func find(name string, folders []string) string {
	for _, folder := range folders {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			return filepath.Join(folder, name)
		}
	}
	return ""
}

func (s *linker) library(env spec.Env) string {
	return cmp.Or(chosenLibpmix(env), find(LibpmixName, s.folders))
}

// chosenLibpmix returns the libpmix that the user has named, or "".
func chosenLibpmix(env spec.Env) string {
	chosen, _ := env.Lookup("MUSTER_LIBPMIX")
	return chosen
}

// isOpenMPI4 reports whether the Open MPI that has been found has ORTE, its launcher's library, beside it.
func (s *linker) isOpenMPI4() bool {
	mpi := find(openMPI, s.folders)
	return mpi != "" && find("libopen-rte.so.40", []string{filepath.Dir(mpi)}) != ""
}

func (s *linker) prefer(folders ...string) { s.folders = slices.Concat(folders, s.folders) }

// follow walks the libraries that a file needs, and reports whether it is an ELF file.
func (s *linker) follow(path string, inherited []string, withinMPI bool, found *Profile) (isELF bool) {
	opened, err := sys.Open(path)
	if err != nil {
		return false
	}
	defer opened.Close()
	file, err := elf.NewFile(opened)
	if err != nil {
		return false
	}
	needed, _ := file.ImportedLibraries() // a static program has none
	var folders []string
	for _, name := range needed {
		if (s.seen[name] && name != LibpmixName) || isBasic(name) { // libpmix counts only where MPI needs it
			continue
		}
		if s.seen[name] = true; folders == nil {
			folders = slices.Concat(runPaths(file, path, s.dir), inherited, s.folders)
		}
		library, isMPI := find(name, folders), isMPILibrary(name)
		if isMPI {
			found.Use = spec.MPILinked
			s.foundMPI = s.foundMPI || library != ""
		}
		isOpenMPI := name == openMPI || (withinMPI && isOpenMPIsCore(name))
		if isOpenMPI || (name == LibpmixName && withinMPI) {
			if found.Need = max(found.Need, OnLibpmix); isOpenMPI {
				found.Need = OpenMPI
			}
			if s.folders = folders; library != "" {
				s.prefer(filepath.Dir(library))
			}
		}
		if library != "" && found.Need == NoKnownNeed && !withinMPI && (isMPI || found.Use == spec.NoMPI) {
			s.follow(library, folders, isMPI, found)
		}
	}
	return true
}

func isMPILibrary(name string) bool {
	return strings.HasPrefix(name, "libmpi.so") || strings.HasPrefix(name, "libmpich.so")
}

// isOpenMPIsCore knows an Open MPI whatever the version of its libmpi.
func isOpenMPIsCore(name string) bool { return strings.HasPrefix(name, "libopen-pal.so") }

// isBasic spares the commonest libraries a look.
func isBasic(name string) bool {
	stem, _, _ := strings.Cut(name, ".so")
	return strings.HasPrefix(stem, "ld-") ||
		slices.Contains([]string{"libc", "libm", "libdl", "librt", "libpthread", "libstdc++", "libgcc_s", "libgfortran", "libgomp"}, stem)
}

func runPaths(file *elf.File, path, dir string) (folders []string) {
	resolved, _ := filepath.EvalSymlinks(path)
	origin := strings.NewReplacer("${ORIGIN}", filepath.Dir(resolved), "$ORIGIN", filepath.Dir(resolved))
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := file.DynString(tag)
		for _, list := range lists {
			for _, folder := range filepath.SplitList(list) {
				if !strings.HasPrefix(folder, "$") { // The origin is named from this process's working directory already.
					folder = within(dir, folder)
				}
				folders = append(folders, origin.Replace(folder))
			}
		}
	}
	return folders
}
