# mpiexec -status slurm:JOBID, asked on the head. The jobs share the two nodes, so each answer must leave the others out.
. "$0/batch.bash"

# A rank of this script leaves the pid of its mpiexec in the file pid-NAME-RANK, and sleeps.
cat >rank <<'END'
#!/bin/sh
echo $(ps -o ppid= -p $PPID) >pid-$1-$PMI_RANK
exec sleep 600
END
chmod +x rank
queue() { sbatch --parsable --oversubscribe -o /dev/null "${@:2}" --wrap "$1"; }
shows() { grep -Eq -- "$1" out || fail "wanted a line with: $1"; }
lines() { [ "$(grep -Ec -- "$2" out)" = "$1" ] || fail "wanted $1 lines with: $2"; }
is_running() { [ "$(squeue -h -j $1 -o %T)" = RUNNING ]; }

# The program of this job is gone by the time that it is asked, and it holds all the GPUs.
cp $M own
wide=$(queue "./own -debuggable ./rank wide" -N2 -n2 --gpus=4)
array=$(queue "$M -n 1 ./rank a\$SLURM_ARRAY_TASK_ID & $M -n 2 ./rank b\$SLURM_ARRAY_TASK_ID; wait" -w node1 --array=1-2)
idle=$(queue "sleep 600" -w node2)
held=$(queue true --hold)

step "a batch job on two nodes"
appear pid-wide-{0,1} pid-{a,b}{1,2}-0
rm own
ends 0 $M -status slurm:$wide
shows "^mpiexec $(cat pid-wide-0) on node1, for .*: ./rank wide$"
shows '^0 +node1 .* running '
shows '^1 +node2 .* running '
lines 4 .
ends 0 $M -status slurm:$wide -stacks
shows '^ranks 0-1: .*nanosleep$'
ends 0 $M -json -stacks -status slurm:$wide
shows '^\{"v":1,"host":"node1","pid":'$(cat pid-wide-0)',.*"rank":1,"group":0,"host":"node2",.*"stack":\[.*nanosleep"\]'
lines 1 .

step "the variables of another allocation, and a user's filters, change nothing"
ends 0 env SLURM_JOB_ID=$idle SLURM_JOB_NODELIST=node2 SLURM_NTASKS=7 SLURM_HET_SIZE=2 SLURM_LABELIO=1 SQUEUE_PARTITION=other \
	$M -status slurm:$wide
lines 4 .

step "a task of an array, with two mpiexecs"
ends 0 $M -status slurm:${array}_1
shows './rank a1$'
shows './rank b1$'
lines 2 '^mpiexec '
ends 0 $M -status slurm:${array}_2 -json
lines 2 '^\{.*"command":\["./rank","[ab]2"\].*\}$'
ends 1 $M -status slurm:$array
says "job $array is an array; name one of its tasks, such as slurm:${array}_[12]$"

step "one mpiexec that is silent does not hide the other"
kill -STOP $(cat pid-a1-0)
ends 1 $M -status slurm:${array}_1
shows './rank b1$'
says "^mpiexec: on node1: job $(cat pid-a1-0) does not answer"
kill -CONT $(cat pid-a1-0)

step "jobs that have nothing to show"
eventually is_running $idle
ends 1 $M -status slurm:$idle
says "job $idle is running no mpiexec of Muster's, either on node2 or on this host$"
ends 1 $M -status slurm:$held
says "job $held is not running; Slurm has it as PENDING$"
ends 1 $M -status slurm:9999
says 'squeue knows no job 9999$'
cp $M /run/cluster/mpiexec
ends 1 setpriv --reuid 60590 --regid 60590 --clear-groups /run/cluster/mpiexec -status slurm:$wide
says "job $wide belongs to another user$"
scancel $wide $array $idle $held
eventually no_jobs

step "under salloc, mpiexec is on the login host or in a shell on the first node"
salloc -Q --oversubscribe -J login -N2 -n2 $M ./rank login </dev/null &>/dev/null &
srun -Q --oversubscribe -J shell -w node2 $M ./rank shell </dev/null &>/dev/null &
appear pid-login-{0,1} pid-shell-0
login=$(squeue -h -n login -o %i)
ends 0 $M -status slurm:$login
shows '^mpiexec [0-9]+ on head, .*rank login$'
shows '^1 +node2 '
ends 1 ssh node2 $M -status slurm:$login
says 'its salloc or srun was started on head, so ask there$'
ends 0 $M -status slurm:$(squeue -h -n shell -o %i)
shows '^mpiexec [0-9]+ on node2, .*rank shell$'
scancel -u root
eventually no_jobs

step "a heterogeneous job, by any of its names"
mixed=$(sbatch --parsable -o /dev/null -w node2 : -w node1 --wrap "$M ./rank mixed")
appear pid-mixed-{0,1}
for name in $mixed $mixed+1 $((mixed + 1)); do
	ends 0 $M -status slurm:$name
	shows '^mpiexec [0-9]+ on node2, '
	shows '^1 +node1 '
done
scancel $mixed
