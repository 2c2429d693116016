exits 0 mpiexec -hosts node1:2,node2 "$PROBE"
prints 'rank 0 of 3: sum 3, 2 on its node' 'rank 1 of 3: sum 3, 2 on its node' 'rank 2 of 3: sum 3, 1 on its node'
says ''

exits 0 mpiexec -hosts head,node2 "$PROBE" connect
prints 'server 0 of 2 met 1' 'client 1 of 2 met 1'

# Parents and children talk by TCP even on one host, and Open MPI wants more than loopback for that.
exits 0 mpiexec -n 1 "$PROBE" spawn
prints 'parent 0 of 1 met 2' 'child 0 of 2 met 1' 'child 1 of 2 met 1'

nothing_left
[[ -z $(ls /dev/shm; ssh node2 ls /dev/shm) ]] || fail "files are left in /dev/shm"
