package spec

// An MPIUse says how a command is known to use MPI, from a look at its files before it runs. The values are ordered, so
// the use of several commands is the greatest of theirs.
type MPIUse int

const (
	// NoMPI says that no program of the command is known to link MPI.
	NoMPI MPIUse = iota
	// MPINamed says that the arguments name a program that links MPI, but the command is not known to run it.
	MPINamed
	// MPILinked says that the command's own program links MPI.
	MPILinked
	// MPIWrapped says that a wrapper is known to run a program that links MPI. The wrapper may hide the job from it.
	MPIWrapped
)
