#compdef muster mpiexec mpirun mpiexec.muster mpirun.muster pmiserv
