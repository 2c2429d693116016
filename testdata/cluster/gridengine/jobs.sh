# Jobs under Grid Engine. It runs after ../ssh/prelude.bash and start.sh.
kill $(cat /run/cluster/node?/sshd.pid) # Only qrsh may reach the hosts.

submit() { job=$(qsub -terse -pe mpi 3 -cwd -b y -shell n -v JOB_PATH="$PATH" -o out -e err "$@"); }
has_ended() { ! qstat -j "$job" >/dev/null 2>&1; }

# The mpiexecs share one job, since Grid Engine is slow to start and end one.
head -c 1000000 /dev/urandom >input
cat >batch <<'END'
set -e
export PATH=$JOB_PATH
TMP=/elsewhere mpiexec -stdin all sh -c 'echo $(hostname) $JOB_ID $TMP $(cksum)' <input >places
cp "$(command -v mpiexec)" /dev/shm/only-here
/dev/shm/only-here -fanout 1 hostname >sent
exec mpiexec -max-restarts 1 sh rank
END
cat >rank <<'END'
if [ $MUSTER_RESTART_COUNT = 0 ]; then
	echo >up$PMI_RANK
	until [ -e up0 -a -e up1 -a -e up2 ]; do sleep .01; done
	exit 3
fi
trap 'echo $(hostname) >>warned' USR2
setsid sleep 600 &
echo >again$PMI_RANK
while :; do wait; done
END
submit -notify /bin/sh batch
eventually test -s again0 -a -s again1 -a -s again2

# Stdin reaches every host, each of which has its own folder for the job. Muster is sent, and sent on.
mv places out
first=$(awk '$3 == "/elsewhere" { print $1 }' out)
[[ $first == node? ]]
for node in node1 node2 node3; do
	[[ $node == "$first" ]] || grep -qx "$node $job /dev/shm/$job.1.all.q $(cksum <input)" out
done
mv sent out
prints node1 node2 node3

# With -notify, qdel warns every rank once. Then it kills the job, which leaves nothing on any host.
qdel $job
eventually has_ended
mv warned out
prints node1 node2 node3
nothing_left
eventually gone qrsh
