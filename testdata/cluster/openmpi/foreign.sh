# What was written for Open MPI's own launcher. SPAWNKEYS is testdata/mpi/spawnkeys.c.
cpus=$(nproc)

exits 0 mpiexec -H node1:4,node2:4 -n 1 "$SPAWNKEYS" 2 map_by ppr:1:node
prints "0 node1 $cpus" "1 node2 $cpus"
exits 0 mpiexec -H node1:4,node2:4 -n 1 "$SPAWNKEYS" 3 npernode 2 rank_by node bind_to hwthread
prints "0 node1 1" "1 node2 1" "2 node1 1"
exits 0 mpiexec -H node1:4,node2:4 -n 1 "$SPAWNKEYS" 1 pernode 1 host node2 ompi_stdin_target none
prints "0 node2 $cpus"
for keys in 'pernode 1' 'map_by nowhere' 'ompi_preload_binary true' 'ompi_stdin_target 0'; do
	exits 0 mpiexec -H node1:4,node2:4 -n 1 "$SPAWNKEYS" 3 $keys
	prints refused
	grep -q '^mpiexec: rank 0 could not spawn: ' err || fail "no cause for $keys"
done

# Each bare name has the cores of its own host. The logins of node2 have one.
taskset -pc 0 "$(cat /run/cluster/node2/sshd.pid)" >/dev/null
printf 'node2\nnode1 cpu=2\n' >hosts
exits 0 mpiexec --hostfile hosts "$PROBE"
prints 'rank 0 of 3: sum 3, 1 on its node' 'rank '{1,2}' of 3: sum 3, 2 on its node'
printf 'node1\nnode2\n' >hosts
where=(sh -c 'echo $OMPI_COMM_WORLD_RANK $(hostname) $(taskset -cp $$ | cut -d: -f2)')
printf 'rank 0=node2 slot=0\nrank 1=node1 slot=0:0\n' >ranks
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
for options in '--hostfile hosts -n 2 --bind-to core' '-H node1,node2 -n 2 --rankfile ranks'; do
	theirs=$(timeout 60 "$MPIRUN" $options "${where[@]}" 2>/dev/null | sort)
	exits 0 mpiexec -pmix $options "${where[@]}"
	[[ $(sort out) = "$theirs" ]] || fail "for $options, Open MPI's launcher gives $theirs"
done

# An agent gets a host and a command, and no option of ours.
printf '#!/bin/sh\nhost=$1; shift; exec ip netns exec "$host" sh -c "$*"\n' >agent
printf '#!/bin/sh\nset -x; exec ./agent "$@" </dev/null\n' >deaf-agent
chmod +x agent deaf-agent
exits 0 env OMPI_MCA_plm_rsh_agent="$PWD/agent" mpiexec -H node1,node2 ip netns identify
prints node1 node2

# One that passes no stdin on needs Muster on the host.
exits 0 mpiexec --prtemca plm_ssh_agent ./deaf-agent -H node1,node2 ip netns identify
prints node1 node2
printf '#!/bin/sh\nshift; exec unshare --mount sh -c "mount -t tmpfs none %s; $*" </dev/null\n' "$(dirname "$(command -v mpiexec)")" >bare-agent
chmod +x bare-agent
exits 125 mpiexec --prtemca plm_ssh_agent ./bare-agent -H node1 true
says 'mpiexec: cannot start node1: the launcher passes no stdin on, so Muster cannot be sent; install it there.*'
exits 0 mpiexec --launch-agent "unshare --uts sh -c 'hostname inside; exec \$0' orted" -H node1 hostname
prints inside

nothing_left
