export I_MPI_PMI=pmix I_MPI_PMI_LIBRARY=libpmix.so.2 FI_PROVIDER=tcp

# Without its PMI socket, it can form a world only by PMIx.
exits 0 mpiexec -hosts head:2,node1 sh -c 'eval "exec $PMI_FD>&-"; exec "$0"' "$PROBE"
prints 'rank '{0,1}' of 3: sum 3, 2 on its node' 'rank 2 of 3: sum 3, 1 on its node'

exits 7 mpiexec -hosts head,node1 "$PROBE" fail 7
