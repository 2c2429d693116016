# $PROBE links Open MPI, whose version 4 takes a Slurm job for a reason to run each rank alone.
on_one=('rank '{0,1}' of 2: sum 1, 2 on its node')
on_two=('rank '{0,1,2,3}' of 4: sum 6, 2 on its node')

step "in an allocation"
ends 0 salloc -Q -N1 -n2 $M $PROBE
prints "${on_one[@]}"
ends 0 salloc -Q -N2 -n4 $M $PROBE
prints "${on_two[@]}"

step "inside a step"
ends 0 salloc -Q -N2 -n4 srun -N1 -n1 -c2 --mpi=pmi2 $M -hosts localhost:2 $PROBE
prints "${on_one[@]}"
ends 0 salloc -Q -N2 -n4 srun -N1 -n1 --overlap --mpi=pmix $M -hosts node1:2,node2:2 $PROBE
prints "${on_two[@]}"

step "srun inside a rank"
# Slurm's PMIx cannot run on two nodes that share /tmp.
ends 0 salloc -Q -N1 -n2 $M -n 1 sh -c 'srun --overlap -n2 --mpi=pmix $PROBE 2>/dev/null'
prints "${on_one[@]}"

step "in a batch script"
batch() {
	rm -f ended
	sbatch -Q "$@" -o out -e err --wrap "$M $PROBE; echo \$? >ended"
	appear ended
	[ "$(cat ended)" = 0 ] || fail "status $(cat ended) in a batch job"
}
batch -N1 -n2
prints "${on_one[@]}"
batch -N2 -n4
prints "${on_two[@]}"
