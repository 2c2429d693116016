package program

import (
	"path/filepath"

	"github.com/muster/muster/internal/spec"
)

// A Need says what is known of a program's need for PMIx before it runs. No look at a wrapper can rule out that it runs
// Open MPI, so the need does not decide whether PMIx is offered: only [Profile.OnlyPMI] does.
type Need int

// The needs run from the weakest to the strongest.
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

// An inspection looks at the files of one command.
type inspection struct {
	app     spec.App
	linker  *linker
	loaders []string // These are the scripts and interpreters among them, which may load any library while they run.
}

// inspect looks at a program, which is at path, and at any that its arguments name, as those of gdb or env do.
func inspect(path string, app spec.App) Profile {
	in := inspection{app: app, linker: newLinker(app)}
	in.lookAt(path)

	var profile Profile
	if in.linker.linksMPI {
		profile.Use = spec.MPILinked
		profile.OnlyPMI = in.linker.mpiFile != "" && in.linker.need == NoKnownNeed && !tellsIntelToUsePMIx(app.Env)
	} else {
		profile.Use = in.lookAtArguments()
	}

	profile.Need = in.linker.need
	if profile.Use == spec.NoMPI && in.loaders != nil {
		if mpi := installedOpenMPI(in.loaders, app, in.linker.folders); mpi != "" {
			profile.Need = MaybeOpenMPI
			in.linker.preferFolderOf(mpi)
		}
	}
	if profile.Need != NoKnownNeed {
		profile.Libpmix = libpmixIn(in.linker.folders, app.Env)
		profile.MayRunORTE = profile.Use != spec.MPILinked && in.hasORTE()
	}
	return profile
}

func (in *inspection) lookAt(program string) {
	isELF := in.linker.followProgram(program)
	switch {
	case !isELF:
		in.loaders = append(in.loaders, program, interpreterOf(program))
	case isInterpreter(filepath.Base(program)):
		in.loaders = append(in.loaders, program)
	}
}

// lookAtArguments looks at the programs that the arguments name, up to the first that links MPI.
func (in *inspection) lookAtArguments() spec.MPIUse {
	inner := wrapperSearch(in.app)
	for _, word := range programWords(in.app.Args[1:]) {
		program := programInArgument(word, inner)
		if program == "" {
			continue
		}
		in.lookAt(program)
		if !in.linker.linksMPI {
			continue
		}
		if runs(in.app.Args, word, launcherSearch(in.app), inner) {
			return spec.MPIWrapped
		}
		return spec.MPINamed
	}
	return spec.NoMPI
}

// hasORTE reports whether the launcher of Open MPI 4 is beside the Open MPI that has been found, or on PATH.
func (in *inspection) hasORTE() bool {
	mpi := findLibrary(openMPIName, in.linker.folders)
	if mpi != "" && findLibrary(orteName, []string{filepath.Dir(mpi)}) != "" {
		return true
	}
	return wrapperSearch(in.app).fullPath("orterun") != ""
}

// LinksOpenMPI reports whether an app's own program does. It looks at the file that [Find] would, and may block.
func LinksOpenMPI(app spec.App) bool {
	if len(app.Args) == 0 {
		return false
	}
	l := newLinker(app)
	l.followProgram(launcherSearch(app).fullPath(app.Args[0]))
	return l.need == OpenMPI
}
