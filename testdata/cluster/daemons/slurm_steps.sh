# What ranks are told and given, under sbatch and salloc. Each node has two CPUs and three GPUs.
. "$0/batch.bash"

cat >describe <<'END'
#!/bin/sh
echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NTASKS $SLURM_NODEID $SLURM_NNODES $SLURMD_NODENAME $SLURM_GTIDS $SLURM_JOB_NAME \
	$SLURM_STEP_NODELIST $SLURM_STEP_NUM_NODES $SLURM_STEP_NUM_TASKS $SLURM_STEP_TASKS_PER_NODE $SLURM_TASKS_PER_NODE \
	${SLURM_STEP_ID:+step} ${SLURM_EXTERNAL_LAUNCHER-} $SLURM_NTASKS_PER_NODE $SLURM_CPUS_PER_TASK $SLURM_JOB_NODELIST
END
cat >compare <<END
srun \$* ./describe | sort >theirs; $M ./describe | sort >ours; [ -s ours ] && diff theirs ours
END
chmod +x describe

step "a job is described as under srun"
for options in "-N3 -n5" "-N1 -n2" "-N2 --ntasks-per-node=2"; do
	batch "$options" <compare
	status_is 0
done
ends 0 salloc -Q -J named -N3 -n5 sh compare
ends 0 ssh node1 "cd $PWD && PATH=$PATH salloc -Q -J named -w node1 -N2 -n3 sh compare"

step "the hosts of the step stand in the order of their ranks, and share its id"
batch "-N3 -n3" <<<"$M -hosts node3:2,localhost sh -c 'echo \$SLURM_NODEID \$SLURMD_NODENAME \$SLURM_STEP_NODELIST \$SLURM_STEP_ID'"
prints "0 node3 node[3,1] 0" "0 node3 node[3,1] 0" "1 node1 node[3,1] 0"

step "a heterogeneous job uses all its components"
batch "-N1 -n2 --exclusive : -N2 -n3" <<<"sh compare --het-group=0,1"
status_is 0
ends 0 salloc -Q -N1 -n2 --gpus=1 : -N1 -n1 --gpus-per-task=2 $M sh -c 'echo $PMI_RANK $CUDA_VISIBLE_DEVICES'
prints "0 0" "1 0" "2 0,1"

step "ranks see all the CPUs and GPUs that the job has on their node"
cat >holds <<'END'
#!/bin/sh
echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES $(nproc)
END
chmod +x holds
while read -r first second options; do
	batch "-N2 $options" <<<"$M -ppn 1 ./holds"
	prints "node1 ${first/:/ }" "node2 ${second/:/ }"
	eventually no_jobs
	ends 0 salloc -Q -N2 $options $M -ppn 1 ./holds
	prints "node1 ${first/:/ }" "node2 ${second/:/ }"
done <<'END'
0,1:2 0,1:2 --gres=gpu:2 -c2
0,1:2 0,1:2 --gpus-per-node=2 --cpus-per-gpu=1
0,1,2:2 0:2 --gpus=4 -n4
0,1:2 0:1 --gpus-per-task=1 -n3
0:2 0:2 --ntasks-per-gpu=2 -n4
END
ends 0 ssh node1 "cd $PWD && PATH=$PATH salloc -Q -w node1 --gpus=2 -n1 $M -hosts localhost ./holds"
prints "node1 0,1 1"

step "ranks on the batch host keep its stdin and descriptors"
batch "-N2 -n2" <<END
printf 'a\nb\nc\n' | { $M sh -c '[ \$PMI_RANK = 1 ] || { read x; echo \$x; cat \$0; }' <(echo passed); cat; }
END
prints a passed b c

step "without srun"
mkdir bare
ln -s "$(command -v ssh)" "$(command -v hostname)" bare
batch "-N1 -n2" <<<"PATH=\$PWD/bare $M hostname"
prints node1 node1
batch "-N2 -n2 --gpus=2" <<<"PATH=\$PWD/bare $M hostname >/dev/null"
status_is 125
says 'cannot start node2: cannot run srun: .*-launcher ssh'

step "with an srun that fails"
batch "-N1 -n1" <<<"SLURM_JOB_ID=999 $M hostname"
status_is 0
says 'run in no job step.*srun: error: '
batch "-N2 -n2" <<<"SLURM_JOB_ID=999 $M true"
status_is 125
says 'cannot start node2: srun: error: '

step "jobs run side by side, within each other, and beside the user's own steps"
batch "-N1 -n2 --gres=gpu:1" <<END
$M -n 1 sh -c 'echo >up; until [ -e go ]; do sleep .05; done' &
until [ -s up ]; do sleep .05; done
$M -n 2 $M -n 1 echo inner; srun -n2 echo own; touch go; wait \$!
END
prints inner inner own own
