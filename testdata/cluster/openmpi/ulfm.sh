# Several jobs share the CPUs, and the other transports take long to find that they have no device.
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=^ofi,uct,usnic,openib,smcuda
tolerant=(mpiexec -timeout 200 --with-ft ulfm)

# A rank dies on another host, two are spawned in its place, and one of those dies too.
exits 0 "${tolerant[@]}" -hosts head,node1,node2 "$SURVIVOR" kill replace
prints '3 left'
grep -q '^mpiexec: rank 2 (node2, .*SIGKILL; the job runs on$' err || fail "the rank is not named"
grep -q '^mpiexec: rank 1 of spawned group 1 .*SIGKILL; the job runs on$' err || fail "the spawned rank is not named"

# A whole host dies. The second replacement would have been dealt to it.
begin "${tolerant[@]}" -hosts head,node1 "$SURVIVOR" host replace
eventually test -e doomed
kill -KILL $(ip netns pids node1) 2>/dev/null || true
eventually grep -q '^mpiexec: lost .*node1.*(rank 1); the job runs on$' err
touch named
ends 0
prints '2 left'
nothing_left
