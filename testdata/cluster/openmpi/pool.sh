# The script runs itself as the pool's command.
if [[ -z ${MUSTER_POOL-} ]]; then
	exec mpiexec -pool -hosts node1:2,node2:2 bash -c '. "$0/ssh/prelude.bash"; . "$0/openmpi/pool.sh"' "$0"
fi

# Two worlds on the same hosts keep apart.
exits 0 sh -c 'seq 2 | xargs -P2 -I{} mpiexec -n 2 -ppn 1 "$PROBE"'
prints 'rank '{0,0,1,1}' of 2: sum 1, 1 on its node'
says ''

# A spawn takes free slots, or shares those of its parents.
exits 0 mpiexec "$PROBE" spawn
prints 'parent 0 of 1 met 2' 'child '{0,1}' of 2 met 1'
exits 0 mpiexec -n 4 "$PROBE" spawn
prints 'parent '{0..3}' of 4 met 2' 'child '{0,1}' of 2 met 4'

exits 0 mpiexec -n 2 -ppn 1 -max-restarts 1 sh -c '[ $MUSTER_RESTART_COUNT = 1 ] && exec "$PROBE"; exec "$PROBE" fail'
prints 'rank '{0,1}' of 2: sum 1, 1 on its node'
