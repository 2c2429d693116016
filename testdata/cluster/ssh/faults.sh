# sleepers OPTION... starts a rank on node1 and one on node2, which write their keepers' pids to up0 and up1.
sleepers() {
	rm -f up?
	begin mpiexec "$@" -hosts node1,node2 sh -c 'echo $PPID >up$PMI_RANK; sleep 600; true'
	eventually test -s up0 -a -s up1
}

# Hosts that cannot be started are named with ssh's reason, and without the banner.
echo 'A banner' >/run/cluster/banner
exits 125 mpiexec -hosts node1,nobody@node2 sleep 600
says 'mpiexec: cannot start node2: nobody@node2: Permission denied \(publickey\)\. \(rank 1\)'
nothing_left
echo 'LogLevel QUIET' >$home/.ssh/config
for quiet in '' -q -oLogLevel=QUIET; do
	exits 125 mpiexec -bootstrap-exec-args "$quiet" -hosts nobody@node2 true
	says 'mpiexec: cannot start node2: nobody@node2: Permission denied .*'
done
rm $home/.ssh/config
exits 125 mpiexec -hosts node9 true
says 'mpiexec: cannot start node9: ssh: Could not resolve hostname node9: .*'
exits 125 mpiexec -bootstrap-exec-args '-J node1 -p 23' -hosts node2 true
says 'mpiexec: cannot start node2: .*Connection refused.*'
exits 125 mpiexec -launcher-exec ./absent -hosts node1 true
says 'mpiexec: cannot start node1: cannot run ./absent: .*no such file or directory.*'

# In a tree, the host that tried is named too. Paths in the launcher's command start from mpiexec's folder.
touch config
exits 125 mpiexec -fanout 1 -bootstrap-exec-args '-F config' -hosts node1,nobody@node2 true
says 'mpiexec: cannot start node2 from node1: nobody@node2: Permission denied .*'

# A host that a spawn cannot start leaves no hole in the tree.
spawn_on() {
	printf '%s\n' 'send "mcmd=spawn\nnprocs=1\nexecname=sh\ntotspawns=1\nspawnssofar=1\nargcnt=1\narg1=whence\n"' \
		'send "info_num=1\ninfo_key_0=host\ninfo_val_0='"$1"'\nendcmd\n"' "< cmd=spawn_result $2"
}
echo 'echo $(hostname) ${SSH_CLIENT%% *}' >whence
{
	echo init
	spawn_on nobody@node1 'rc!=0'
	spawn_on node2 rc=0
	spawn_on nobody@node3 'rc!=0'
	spawn_on root@node3 rc=0
	spawn_on root@node1 rc=0
	echo finalize
} >spawner
exits 0 mpiexec -fanout 1 rank spawner
prints 'node2 10.77.0.1' 'node3 10.77.0.12' 'node1 10.77.0.13'

# A login that never finishes.
echo 'cat >/dev/null' >$home/.bashrc
exits 125 mpiexec -host-timeout 1s -hosts node1 true
says 'mpiexec: cannot start node1: ssh got no answer, or the login did not finish, within 1s .*'
rm $home/.bashrc
nothing_left

# Whichever process is killed, nothing is left.
for victim in '$(<up1)' '$(parent $(<up1))' '$(pgrep -f "^ssh .* node2 ")'; do
	for tree in 0 1; do
		sleepers -fanout $tree
		eval "kill -9 $victim"
		ends 125
		says 'mpiexec: .*node2.*'
		nothing_left
	done
done
sleepers
kill -QUIT $(parent $(<up1))
ends 125
says 'mpiexec: lost node2: SIGQUIT: quit .*'
nothing_left
sleepers -fanout 1
kill -9 $job
nothing_left

# Not even an ssh that is still connecting.
kill -STOP "$(</run/cluster/node3/sshd.pid)"
begin mpiexec -hosts node3 true
eventually runs ssh
kill -9 $job
nothing_left

# A host that shuts down signals all its processes, and its ranks still get their time.
rm up?
begin mpiexec -hosts node1 sh -c 'trap "echo saved; exit" TERM; echo $PPID >up0; sleep 600 & wait'
eventually test -s up0
agent=$(parent $(<up0))
kill $(parent $agent) $agent
ends 125
prints saved
nothing_left

# A signal to the whole process group, as from timeout(1), spares ssh, so the ranks have time to save.
for signal in TERM HUP; do
	rm -f up? saved?
	begin setsid mpiexec -hosts node1,node2 sh -c 'trap "sleep .3; echo >saved$PMI_RANK; exit" TERM HUP; echo >up$PMI_RANK; sleep 600 & wait'
	eventually test -s up0 -a -s up1
	kill -$signal -- -$job
	ends $((128 + $(kill -l $signal)))
	says "mpiexec: got SIG$signal; stopping 2 ranks"
	[[ -s saved0 && -s saved1 ]] || fail "a rank has not saved"
done
nothing_left

# Each host waits for what holds its ranks' output.
exits 0 mpiexec -fanout 1 -hosts node1,node2 bash -c 'seq 5000 > >(sleep $((PMI_RANK * 2)); gzip >out$PMI_RANK.gz)'
[[ $(zcat out0.gz out1.gz | wc -l) == 10000 ]] || fail "the compressors have not finished"

# A host that is cut off ends the job, and its own ranks.
sleepers -host-timeout 3s
ip -n node2 link set eth0 down
ends 125
says 'mpiexec: lost node2: no answer for 3s.*'
nothing_left
