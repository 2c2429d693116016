agent_of() { parent "$(<"up$1")"; }

# A rank saves at the checkpoint signal, and needs mpiexec's word to finish. So it shows whether it still has its grace.
cat >saver <<'END'
trap 'echo >saving$PMI_RANK; until [ -e go ]; do sleep .01; done; echo saved; exit 0' USR2
echo $PPID >up$PMI_RANK
[ $MUSTER_RESTART_COUNT = 0 ] || exec hostname
sleep 600 &
wait
END
savers() {
	rm -f up? saving? go
	begin mpiexec -checkpoint-signal USR2 -n 2 -max-restarts 1 "$@" sh saver
	eventually test -s up0 -a -s up1
}

# An agent may hear a scheduler's signal before mpiexec does.
savers -hosts node1,node2,node3
kill $(agent_of 1)
eventually test -e saving0 -a -e saving1
kill $job
eventually grep -qx 'mpiexec: got SIGTERM' err
touch go
ends 143
prints saved saved

# If mpiexec gets none, that host is shutting down. Those below it save too, and only it is left out.
savers -fanout 1 -hosts node1,node2,node3
kill $(agent_of 0)
touch go
ends 0
prints saved saved node2 node3
says 'mpiexec: the agent on node1 got SIGTERM; sending SIGUSR2 .*restarting the job without node1 in 200ms .*'

# A host that is lost during the last checkpoint is named.
savers -hosts node1,node2
kill $job
eventually test -e saving0 -a -e saving1
kill -9 $(agent_of 1)
touch go
ends 143
says 'mpiexec: got SIGTERM; .*mpiexec: lost node2: its agent was killed by SIGKILL \(rank 1\)'

# An mpiexec that has been stopped for too long loses its ranks, and keeps its hosts.
savers -host-timeout 1s -hosts node1,node2
kill -STOP $job
eventually gone muster-keeper
kill -CONT $job
ends 0
prints node1 node2
# A keeper's lease runs out just after its agent's patience, so on a busy host the keeper may speak first.
says '(mpiexec: on node., the keeper has killed the ranks, .*)?mpiexec: lost node., since mpiexec was stopped or starved .*restarting the job in .*'

# No attempt begins beside a rank of the last, whether its agent is stuck or cut off.
cat >writer <<'END'
echo $PPID >up$PMI_RANK
[ $MUSTER_RESTART_COUNT = 0 ] || { [ ! -e /proc/$(cat first) ] || echo two attempts; exit; }
echo $$ >first
exec sleep 600
END
stop_agent() { kill -STOP $1; }
lose_ssh_first() {
	ip -n node1 link set eth0 down
	kill -9 $(pgrep -P $job -x ssh)
}
for fault in stop_agent lose_ssh_first; do
	rm -f up?
	begin mpiexec -host-timeout 1s -n 1 -max-restarts 1 -hosts node1,node2 sh writer
	eventually test -s first -a -s up0
	agent=$(agent_of 0)
	$fault $agent
	ends 0
	[[ ! -s out ]] || fail "$(<out)"
	kill -CONT $agent 2>/dev/null || true
	rm first
done
