# One pool serves all of this script but its last part: the script runs itself as the pool's command.
if [[ -z ${MUSTER_POOL-} ]]; then
	touch pool.err
	CUDA_VISIBLE_DEVICES=4,5 mpiexec -pool -summary -host-timeout 4s -hosts node1:2,node2:2,node3:2 \
		bash -c '. "$0/prelude.bash"; . "$0/pool.sh"' "$(dirname "$0")" 2>pool.err || fail "the pool's script: $(<pool.err)"
	mv pool.err err
	says "mpiexec: lost node3: .*; the pool goes on without it
mpiexec: lost node2: no answer for 4s; the pool goes on without it
mpiexec: the pool had [0-9]+ jobs, of which [0-9]+ failed; its slots were [0-9]+% busy"
	ip -n node2 link set eth0 up
	nothing_left

	# A host that cannot be reached fails the pool before its command runs.
	exits 125 mpiexec -pool -hosts node1,nowhere.invalid touch ran
	says 'mpiexec: cannot start nowhere.invalid: .*'
	[[ ! -e ran ]]

	# A rank on another host cannot start a job on the pool's own.
	exits 2 mpiexec -pool -hosts head,node1 mpiexec -hosts node1 mpiexec -hosts head true
	says "mpiexec: head is the pool's own host, .*"

	# SIGKILL leaves nothing on any host, in a tree too.
	begin mpiexec -pool -fanout 1 -hosts node1,node3 sh -c 'for i in 1 2 3; do mpiexec sh -c "echo >up.\$(hostname); sleep 600" & done; wait'
	eventually test -e up.node1 -a -e up.node3
	kill -9 $job
	ends 137
	nothing_left
	return
fi

pool=$(mpiexec -status | awk '$2 == "pool" { print $1 }')
shows() { mpiexec -status "$pool" | grep -Eq -- "$1"; }
# hold NAME OPTION... starts a job whose ranks stay until `release NAME`.
hold() {
	mpiexec "${@:2}" sh -c 'echo $PPID $CUDA_VISIBLE_DEVICES >$0.up; until [ -e $0.go ]; do sleep .01; done' "$1" 2>"$1.err" &
	held=$!
	eventually test -s "$1.up"
}
release() { touch "${@/%/.go}" && wait; }
sshd_log_size() { cat /run/cluster/node?/sshd.log | wc -l; }
logins=$(sshd_log_size)

# A job has one rank, takes few hosts, follows -ppn, or gets the hosts that it names.
exits 0 mpiexec hostname
prints node1
exits 0 mpiexec -n 3 hostname
prints node1 node1 node2
exits 0 mpiexec -n 3 -ppn 1 hostname
prints node1 node2 node3
exits 0 mpiexec -n 2 -map-by node hostname
prints node1 node2
exits 0 mpiexec -n 2 -threads 2 hostname
prints node1 node2
exits 0 mpiexec -hosts node3:2 hostname
prints node3 node3
exits 0 mpiexec -n 1 hostname : -hosts node1:2 hostname
prints node1 node1 node2
exits 0 mpiexec -n 7 hostname
prints node1 node1 node1 node2 node2 node3 node3
exits 0 mpiexec -map-by ppr:1:machine -n 3 hostname
prints node1 node2 node3
exits 0 mpiexec -map-by ppr:1:socket true
exits 2 mpiexec -hosts head true
says 'mpiexec: head is not a host of the pool, which has node\[1-3\]'
exits 0 mpiexec -hosts root@node1 true
exits 2 mpiexec -hosts nobody@node1 true
says 'mpiexec: nobody@node1: the pool has not logged in there as nobody; .*'

# It has its own limits and log.
exits 0 sh -c 'umask 027; ulimit -Sn 77; mpiexec -verbose sh -c "umask; ulimit -Sn"'
prints 0027 77
grep -q node1: err
exits 0 mpiexec sh -c 'umask; ulimit -Sn'
prints "$(umask)" "$(ulimit -Sn)"

# A pipe keeps all that no rank has read, and a rank that wants it all gets it.
exits 0 sh -c 'seq 3 | while read x; do mpiexec echo $x; done'
prints 1 2 3
says ''
exits 0 sh -c 'seq 4 | while read x; do mpiexec sh -c "read y; echo $x \$y"; done'
prints '1 2' '3 4'
exits 0 sh -c 'seq 300000 | mpiexec cksum'
prints "$(seq 300000 | cksum)"
exits 0 sh -c 'seq 3 | mpiexec -max-restarts 1 sh -c "read x; echo \$x; exit \$((1 - MUSTER_RESTART_COUNT))"'
prints 1 2

# Jobs get different GPUs, and wait for them.
hold a -hosts node1 -gpus-per-proc 1
hold b -hosts node1 -gpus-per-proc 1
[[ $(cut -d ' ' -f 2 a.up b.up | xargs) == '4 5' ]]
hold c -hosts node2 -gpus-per-proc 2
begin mpiexec -hosts node2 -gpus-per-proc 1 -timeout 1m printenv CUDA_VISIBLE_DEVICES
eventually shows "$job +waiting .* 1 slot and 1 GPU"
shows 'node2 +up +2 +1 +2 +0'
release a b c
prints 4
exits 125 mpiexec -gpus-per-proc 3 true
says 'mpiexec: -gpus-per-proc 3: no host of the pool has 3 GPUs'

# An mpiexec in a rank takes free slots, or else shares those of its parent.
exits 0 mpiexec -n 2 sh -c '[ $PMI_RANK = 1 ] || mpiexec -n 2 hostname'
prints node2 node2
hold d -hosts node1:2,node2:2
exits 0 mpiexec mpiexec -n 3 hostname
prints node3 node3 node3
release d

# So does a spawn, whose slots are free again when its ranks have ended.
cat >parent <<'END'
init
spawn 2 hostname
< cmd=spawn_result rc=0
await parent.go
finalize
END
hold e -hosts node1
begin mpiexec -hosts node1 rank parent
eventually grep -q node2 out
eventually shows 'node2 +up +2 +2'
hold f -hosts node2:2,node3:2
echo >parent.go
ends 0
prints node2 node2
exits 0 mpiexec rank parent
prints node1 node1
release e f

# A killed job frees its slots, though its output was held up.
mkfifo stuck
exec 9<>stuck
mpiexec -n 6 sh -c 'echo >k$PMI_RANK; exec yes' >stuck &
eventually test -e k0 -a -e k5
disown
kill -9 $!
exits 0 mpiexec -n 6 sh -c '! pgrep -x yes'
[[ $(sshd_log_size) == "$logins" ]]

# A lost host fails the jobs on it and those that wait for it, and no other.
hold g -hosts node1
hold h -hosts node3:2
begin mpiexec -hosts node3 true
eventually shows "$job +waiting"
kill -9 $(parent "$(cut -d ' ' -f 1 h.up)")
ends 125
says 'mpiexec: the pool has lost node3, and the job cannot do without it'
job=$held ends 125
grep -q 'lost node3' h.err
release g
[[ ! -s g.err ]]
exits 0 mpiexec -n 5 hostname
prints node1 node1 node1 node2 node2

# So does one that falls silent.
hold i -hosts node2
ip -n node2 link set eth0 down
job=$held ends 125
exits 0 mpiexec -n 2 -ppn 1 hostname
prints node1 node1
