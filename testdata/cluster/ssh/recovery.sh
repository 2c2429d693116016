# doomed OPTION... has rank 1 kill its own agent in the first attempt, and each rank say where it is in the second.
# The barrier sees to it that mpiexec has heard of both ranks.
doomed() {
	mpiexec -n 2 -max-restarts 2 "$@" sh -c '
		[ $MUSTER_RESTART_COUNT = 0 ] || exec echo $PMI_RANK $(hostname)
		rank -e init barrier finalize
		[ $PMI_RANK = 0 ] || kill -9 $(ps -o ppid= -p $PPID)
		sleep 600'
}

# A lost host's ranks go to an unused slot, also in a tree. The markers that prove a shared folder are removed.
for fanout in 8 1; do
	exits 0 doomed -fanout $fanout -hosts node1,node2,node3 -checkpoint-dir saved -events events
	prints '0 node1' '1 node3'
	says 'mpiexec: lost node2.*mpiexec: restarting the job without node2 in [0-9.]+m?s \(restart 1 of 2\).*'
	grep -q '"event":"host_lost","host":"node2"' events
	[[ -d saved && -z $(ls -A saved) ]]
done

exits 125 doomed -hosts node1,node2
says '.*mpiexec: cannot restart without node2: the host list has no unused slot for 1 rank'

# Each host has a /dev/shm of its own.
exits 125 doomed -hosts node1,node2,node3 -checkpoint-dir /dev/shm/saved
says '.*mpiexec: on node3, the checkpoint directory /dev/shm/saved is not shared with node2, .*'

# A host that cannot be started is left out too.
exits 0 mpiexec -n 2 -max-restarts 1 -hosts node1,nobody@node2,node3 sh -c '[ $MUSTER_RESTART_COUNT = 0 ] && sleep 600 || hostname'
prints node1 node3

# One rank starts again on its host, while the other waits in the barrier.
exits 0 mpiexec -hosts node1,node2 -restart rank -max-restarts 1 \
	sh -c '[ $PMI_RANK$MUSTER_RESTART_COUNT = 10 ] && exec rank -e init "exit 3"; exec rank -e init barrier finalize "exec hostname"'
prints node1 node2
says 'mpiexec: rank 1 \(node2, .*restarting it .*'

# Ranks on other hosts are held, shown and traced.
shows() { mpiexec -status $job "${@:2}" 2>&1 | grep -Eq "$1"; }
begin mpiexec -hold -hosts node1,node2,node3 -n 2 rank -e init barrier finalize : -n 1 sleep 600
eventually shows '^2 +node3 +[0-9]+ +starting'
kill -CONT $job
eventually shows '^ranks 0-1 wait in a barrier for rank 2 \(node3, pid [0-9]+\)$'
eventually shows '^rank 2: .*nanosleep$' -stacks
kill $job
ends 143
nothing_left
