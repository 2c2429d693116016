package program

import (
	"debug/elf"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// ucxName is the file name of the part of UCX that reads its settings.
const ucxName = "libucs.so.0"

// An Installation is the MPI library that a command is sure to load, if it loads any. The zero value says that this
// is not known.
type Installation struct {
	Library   string // Library is the path of its file, with no symbolic link in it.
	IsOpenMPI bool
	UCX       []string // UCX has the absolute name of the folder of each UCX that it may load.
	Env       spec.Env // Env is the environment that it will see, with what a wrapper is told to add.
}

// InstallationOf looks at a program that [Find] has found for an app. It sees through Python and through the wrappers that
// change nothing but what their arguments say. It does not see through a shell or a container, which may bring any library
// and any settings. It may block.
func InstallationOf(app spec.App, found Program) Installation {
	app.Env = found.Env.Whole()
	path, app := unwrap(found.FullPath, app)
	if path == "" || choosesLibrary(app.Env) {
		return Installation{}
	}
	if isPython(path) {
		return installationOfPython(path, app)
	}
	if found.Profile.Use == spec.NoMPI {
		return Installation{}
	}
	return installationLinkedBy(path, newLinker(app), app)
}

// choosesLibrary reports whether a variable names the MPI library, whatever the program's files say.
func choosesLibrary(env spec.Env) bool {
	preloaded, _ := env.Lookup("LD_PRELOAD")
	_, named := env.First("MPI4PY_LIBMPI MPI4PY_MPIABI")
	return named != "" || slices.ContainsFunc(splitAt(preloaded, ": "), func(path string) bool { return isMPI(filepath.Base(path)) })
}

// installationLinkedBy takes a program or an interpreter's module.
func installationLinkedBy(path string, l *linker, app spec.App) Installation {
	l.followProgram(path)
	if l.mpiFile == "" {
		return Installation{}
	}
	library := realPath(l.mpiFile)
	// The loader puts LD_LIBRARY_PATH before one kind of run path and after the other.
	folders, _ := app.Env.Lookup("LD_LIBRARY_PATH")
	if rival := findLibrary(filepath.Base(l.mpiFile), allWithin(app.Dir, folders)); rival != "" && realPath(rival) != library {
		return Installation{}
	}
	found := Installation{Library: library, IsOpenMPI: l.need == OpenMPI, Env: app.Env}
	found.UCX = ucxFolders(found, l)
	return found
}

// ucxFolders returns none for a library that has no use for UCX. Open MPI may load it through a plugin.
func ucxFolders(mpi Installation, l *linker) (folders []string) {
	opened, err := sys.Open(mpi.Library)
	if err != nil {
		return nil
	}
	defer opened.Close()
	file, err := elf.NewFile(opened)
	if err != nil {
		return nil
	}
	needed, _ := file.ImportedLibraries() // A library that cannot be read needs nothing.
	if !mpi.IsOpenMPI && !slices.ContainsFunc(needed, func(name string) bool { return name == ucxName || name == "libucp.so.0" }) {
		return nil
	}
	for _, folder := range slices.Concat(l.runPaths(file, mpi.Library), l.mpiFolders) {
		if findLibrary(ucxName, []string{folder}) != "" {
			folders = append(folders, Absolute(folder))
		}
	}
	return folders
}

// realPath returns an absolute path with no symbolic link in it, or "" if there is no such file.
func realPath(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	return Absolute(resolved)
}
