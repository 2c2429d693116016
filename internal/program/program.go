// Package program finds the program that an app names, and tells which MPI library it uses and what that library needs.
// It starts nothing and writes nothing.
//
// The package has no state, so any goroutine may call any function. Those below read the file system or /proc, and may
// block for as long as a shared folder does not answer. They must not run on an event loop:
//
//   - [Find], [FindTool], [InstallationOf], [LinksOpenMPI], [Absolute] and [ExplainExec]
//   - [LoadedBy], [FirstClient], [Loaded.HasStarted] and [LibpmixChoice.Settle]
//
// All others only compute.
package program

import "github.com/muster/muster/internal/spec"

// A Program is all that can be learnt of an app before it runs. It is a plain value.
type Program struct {
	Path     string         // Path is what to execute from within the app's folder.
	FullPath string         // FullPath names the same file from this process's working directory.
	Dir      string         // Dir is the absolute name of the app's folder.
	Env      spec.SharedEnv // Env is the app's environment, less an I_MPI_PMI_LIBRARY that is meant for another launcher.
	Profile  Profile

	// RequiresPMIx says that the program must not start without PMIx: the app's offer is [spec.Always], or it is
	// [spec.IfNeeded] and the program is known to run Open MPI.
	RequiresPMIx bool
	// LacksLibpmix says that the program requires PMIx, and that there is no libpmix to serve it with.
	LacksLibpmix bool
}

// Find does all the looking for one app. The caller has put the offer that holds for the app in app.PMIx. Any error is
// a [*Refusal]. Find may block.
func Find(app spec.App) (Program, error) {
	path, err := findProgram(app)
	if err != nil {
		return Program{}, err
	}
	app.Env = withoutForeignClient(app)
	found := Program{Path: path, FullPath: within(app.Dir, path), Dir: Absolute(app.Dir), Env: spec.SharedEnv{Base: app.Env}}
	found.Profile = inspect(found.FullPath, app)

	runsOpenMPI := found.Profile.Need == OpenMPI && found.Profile.Use >= spec.MPILinked
	found.RequiresPMIx = app.PMIx == spec.Always || (app.PMIx == spec.IfNeeded && runsOpenMPI)
	found.LacksLibpmix = found.RequiresPMIx && found.Profile.Libpmix == "" && anyLibpmix(app) == ""
	return found, nil
}
