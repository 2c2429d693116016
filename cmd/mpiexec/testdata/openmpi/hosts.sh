exits 0 mpiexec -hosts node1:2,node2 "$PROBE"
prints 'rank 0 of 3: sum 3, 2 on its node' 'rank 1 of 3: sum 3, 2 on its node' 'rank 2 of 3: sum 3, 1 on its node'
says ''

exits 0 mpiexec -hosts head,node2 "$PROBE" connect
prints 'server 0 of 2 met 1' 'client 1 of 2 met 1'

# Parents and children talk by TCP even on one host, and Open MPI wants more than loopback for that.
exits 0 mpiexec -n 1 "$PROBE" spawn
prints 'parent 0 of 1 met 2' 'child 0 of 2 met 1' 'child 1 of 2 met 1'

# Each host has a parent and a child.
exits 0 mpiexec -hosts head,node2 "$PROBE" spawn
prints 'parent '{0,1}' of 2 met 2' 'child '{0,1}' of 2 met 2'

if [[ $("$PROBE" version) != 'Open MPI v4'* ]]; then
	# The children are on a host of their own, so each side asks for the other's data.
	exits 0 mpiexec -hosts head,node2:2 -n 1 "$PROBE" spawn
	prints 'parent 0 of 1 met 2' 'child '{0,1}' of 2 met 1'

	# So does each rank, if no fence brings it.
	exits 0 mpiexec --mca pmix_base_collect_data 0 -hosts head,node2 "$PROBE"
	prints 'rank '{0,1}' of 2: sum 1, 1 on its node'

	exits 0 mpiexec -hosts head,node2 "$PROBE" session
	prints 'rank '{0,1}' of a session: sum 2'
fi

nothing_left
[[ -z $(ls /dev/shm; ssh node2 ls /dev/shm) ]] || fail "files are left in /dev/shm"
