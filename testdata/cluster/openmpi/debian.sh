# The libraries for fast networks are not unpacked with it.
export OMPI_MCA_mca_base_component_show_load_errors=0 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_mpi_yield_when_idle=1

exits 0 mpiexec -hosts head:2,node1 "$PROBE"
prints 'rank '{0,1}' of 3: sum 3, 2 on its node' 'rank 2 of 3: sum 3, 1 on its node'

exits 0 mpiexec -hosts head,node1:2 -n 1 "$PROBE" spawn
prints 'parent 0 of 1 met 2' 'child '{0,1}' of 2 met 1'

# The relay can read this libpmix's fences.
begin mpiexec -n 2 "$PROBE" give-up
in_finalize() { mpiexec -status $job -stacks >answer 2>&1 && grep -q '^rank 1: .*MPI_Finalize' answer && grep -q '^rank 1 waits in a barrier for rank 0 ' answer; }
eventually in_finalize
kill $job
ends 143

exits 7 mpiexec -hosts head,node1 "$PROBE" fail 7
