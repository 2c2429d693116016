# One row of the README's table of libraries. $PROBE is mpi/probe.c, built with that library, or Python and mpi/probe.py.
# $FOR_PORTS is a variable that the library needs for connect and accept, if there is one.
read -ra probe <<<"$PROBE"

exits 0 mpiexec -n 2 "${probe[@]}"
prints 'rank '{0,1}' of 2: sum 1, 2 on its node'

exits 7 mpiexec -n 2 "${probe[@]}" fail 7

exits 0 mpiexec -usize 6 -n 1 "${probe[@]}" attributes : -n 1 "${probe[@]}" attributes
prints 'rank 0: appnum 0, universe 6' 'rank 1: appnum 1, universe 6'

exits 0 mpiexec -n 2 "${probe[@]}" names
prints harbour 'not found'

exits 0 env ${FOR_PORTS-} mpiexec -n 2 "${probe[@]}" connect
prints 'server 0 of 2 met 1' 'client 1 of 2 met 1'

exits 0 mpiexec -n 1 "${probe[@]}" spawn
prints 'parent 0 of 1 met 2' 'child '{0,1}' of 2 met 1'

# UCX passes over a bridge, which is all that the head has.
exits 0 mpiexec -hosts node1,node2 "${probe[@]}"
prints 'rank '{0,1}' of 2: sum 1, 1 on its node'

join_twice() {
	local join=(pmiserv join -serve -job row -n 2)
	"${join[@]}" -rank 0 "${probe[@]}" &
	"${join[@]}" -rank 1 "${probe[@]}" && wait $!
}
exits 0 join_twice
prints 'rank '{0,1}' of 2: sum 1, 2 on its node'
