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

# The children are on a host of their own, so each side asks for the other's data.
exits 0 mpiexec -hosts head,node2:2 -n 1 "$PROBE" spawn
prints 'parent 0 of 1 met 2' 'child '{0,1}' of 2 met 1'

# So does each rank, if no fence brings it.
exits 0 mpiexec --mca pmix_base_collect_data 0 -hosts head,node2 "$PROBE"
prints 'rank '{0,1}' of 2: sum 1, 1 on its node'

if [[ $("$PROBE" version) != 'Open MPI v4'* ]]; then
	exits 0 mpiexec -hosts head,node2 "$PROBE" session
	prints 'rank '{0,1}' of a session: sum 2'
fi

# The library's own error texts have the other host's real name.
! mpiexec -hosts head,node2 --mca pml ob1 --mca btl self "$PROBE" >out 2>err || fail "ranks met without a transport"
[[ $(sed -n 's/.*Process 2 .* is on host: //p' err | sort -u | xargs) =~ ^(head|node2|head\ node2)$ ]] || fail "wanted the hosts' names"

# Nodes that pose as hosts do not take each other's shared memory.
exits 0 mpiexec -cliques 2 -n 4 "$PROBE"
prints 'rank '{0..3}' of 4: sum 6, 2 on its node'

# A rank runs in a container that has its own /dev/shm, or its own temporary folder.
mkdir scratch
for folder in /dev/shm "$PWD/scratch"; do
	exits 0 env TMPDIR="$PWD/scratch" mpiexec -n 2 unshare --mount sh -c 'mount -t tmpfs own "$1" && exec "$0"' "$PROBE" "$folder"
	prints 'rank '{0,1}' of 2: sum 1, 2 on its node'
done

# Open MPI's own launcher works inside a rank, and mpiexec inside one of that, or of a program that was started alone.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
two_hosts=('rank '{0,1}' of 2: sum 1, 1 on its node')
exits 0 mpiexec sh -c '"$0" -host node1,node2 "$1"' "$MPIRUN" "$PROBE"
prints "${two_hosts[@]}"
exits 0 "$MPIRUN" -n 1 "$(command -v mpiexec)" -hosts head,node2 "$PROBE"
prints "${two_hosts[@]}"
exits 0 env PATH="$PATH:$OPENMPI_BIN" "$PROBE" run "mpiexec -hosts head,node2 $PROBE"
prints "${two_hosts[@]}" ran
rm -f /dev/shm/sm_segment.head.*0000.0 # Open MPI 5 leaves that when it is started alone

# Without loopback, only a job that connects fails.
exits 0 unshare --net mpiexec -n 2 sh -c true
exits 125 unshare --net mpiexec -n 2 "$PROBE"
says 'mpiexec: cannot listen on loopback for PMIx: the interface lo is down'

nothing_left
[[ -z $(ls /dev/shm; ssh node2 ls /dev/shm) ]] || fail "files are left in /dev/shm"
