# One allocation serves every check, as it would a batch script.
salloc -Q -N3 -n6 sh -c 'export -p | grep " SLURM_" >allocation.new; mv allocation.new allocation; exec sleep 3600' &
appear allocation
. ./allocation
no_steps() { [ -z "$(squeue -h -s)" ]; }

step "Slurm's variables describe the rank"
ends 0 $M sh -c 'echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NTASKS $SLURMD_NODENAME $(hostname)'
prints "0 0 6 node1 node1" "1 1 6 node1 node1" "2 0 6 node2 node2" "3 1 6 node2 node2" "4 0 6 node3 node3" "5 1 6 node3 node3"

step "nodes go by name, not by Slurm's order"
ends 0 $M -hosts node3:2,node2 sh -c "$where"
prints "0 node3" "1 node3" "2 node2"

step "a login name can only be the user's own"
ends 0 $M -hosts root@node1,node1 sh -c 'echo $(hostname) $MPI_LOCALNRANKS'
prints "node1 2" "node1 2"
ends 125 $M -hosts nobody@node1,node1 true
says 'node1: the launcher slurm takes no login name'

step "what sbatch exports for tasks neither narrows the agent nor diverts its streams"
cpus='echo $(taskset -cp $$ | sed "s/.*: //")'
whole=$(srun -N1 -n1 --ntasks-per-node=1 --whole --cpu-bind=none sh -c "$cpus")
ends 0 env SRUN_CPUS_PER_TASK=1 SLURM_EXACT=1 SLURM_CPU_BIND=map_cpu:0 SLURM_HINT=nomultithread SLURM_GPUS_PER_TASK=1 \
	SLURM_GPU_BIND=closest SLURM_NTASKS_PER_GPU=1 SLURM_NTASKS_PER_NODE=2 SLURM_DISTRIBUTION=arbitrary SLURM_EXPORT_ENV=NONE \
	SLURM_LABELIO=1 SLURM_STDINMODE=none SLURM_UNBUFFEREDIO=1 SLURM_MPI_TYPE=pmi2 \
	$M -ppn 1 -bind-to none sh -c "$cpus"
prints "$whole" "$whole" "$whole"

step "two jobs share the allocation, each with one srun, and neither keeps its port"
begin $M sh -c 'echo >up$PMI_RANK; until [ -e go ]; do sleep 0.1; done'
appear up0 up2 up4
[ "$(squeue -h -s | wc -l)" = 1 ] || fail "not one step: $(squeue -h -s)"
ss -Hltnp | grep "pid=$job," && fail "mpiexec still listens"
[ "$(timeout 60 $M -hosts node2 hostname)" = node2 ] || fail "the second job did not run"
touch go
reaped 0

step "a rank's stdin is the job's, and has nothing of the agent's"
[ "$(echo in | timeout 60 $M -n 3 cat)" = in ] || fail "stdin did not arrive as it was"

step "strangers on the port hold up nothing"
printf '#!/bin/sh\necho >up; until [ -e go ]; do sleep 0.05; done; exec srun "$@"\n' >late-srun
chmod +x late-srun
begin env MPIEXEC_PORT_RANGE=7100:7100 $M -launcher-exec ./late-srun -iface 10.77.0.0/16 -ppn 1 hostname
appear up
ss -Hltn | grep -q '10.77.0.1:7100 ' || fail "it does not listen where it was told to"
exec 7<>/dev/tcp/head/7100 8<>/dev/tcp/head/7100
printf 'GET / HTTP/1.1\r\n\r\n' >&8
$S secret >other
$S status -server head:7100 -secret-file other -timeout 30 >/dev/null 2>&1 && fail "another secret got in"
touch go
reaped 0
prints node1 node2 node3
exec 7>&- 8>&-

step "the way back"
ends 0 $M -iface eth0 -hosts node1 hostname
prints node1
ends 0 unshare --uts sh -c "hostname unknown-to-all; exec $M -hosts node1 hostname"
prints node1
ends 125 $M -iface eth9 -hosts node1 true
says 'eth9.*no such interface'
ends 125 $M -localhost nowhere -host-timeout 4s -hosts node1 true
says 'node1.*call back'

step "a node that lacks Muster is sent a copy, which does not stay"
cp $M /dev/shm/mpiexec
ip netns pids node2 | head -1 | xargs -I PID cp $M /proc/PID/root/dev/shm/mpiexec
ends 0 /dev/shm/mpiexec -ppn 1 sh -c 'echo $(hostname) $(readlink /proc/$PPID/exe | cut -d/ -f2); readlink /proc/$PPID/exe >up$PMI_RANK'
prints "node1 tmp" "node2 dev" "node3 tmp"
[ -e "$(dirname "$(cat up0)")" ] && fail "the folder of $(cat up0) is left"
ends 125 /dev/shm/mpiexec -no-ship -hosts node2,node3 true
says 'node3.*/dev/shm/mpiexec.*-no-ship'

step "srun's own failures"
ends 125 $M -hosts node1,node9 true
says 'node9: it is not in .*srun: error: '
ends 125 $M -launcher-exec ./no-srun true
says 'cannot run ./no-srun: no such file'
printf '#!/bin/sh\necho srun: step creation temporarily disabled >&2; exec sleep 600\n' >stuck-srun
chmod +x stuck-srun
ends 125 $M -launcher-exec ./stuck-srun -host-timeout 2s true
says 'did not call back within 2s.*temporarily disabled'
eventually none_left

step "a killed agent"
begin env SLURM_KILL_BAD_EXIT=1 $M -ppn 1 sh -c "$sleeper"
appear up0 up1 up2
kill -KILL $(cat up1)
reaped 125
says node2
eventually none_left
eventually no_steps

step "a restart without the host of a killed agent"
ends 0 $M -n 2 -ppn 1 -max-restarts 1 sh -c '[ $MUSTER_RESTART_COUNT = 1 ] && exec hostname
	[ $PMI_RANK = 0 ] || kill -KILL $(ps -o ppid= -p $PPID); sleep 600'
[ "$(sort out | xargs)" = "node1 node3" ] || fail "wanted ranks on node1 and node3"
eventually no_steps

step "a killed mpiexec"
begin $M -ppn 1 sh -c "$sleeper"
appear up0 up1 up2
kill -KILL $job
reaped 137
eventually none_left
eventually no_steps
