# transports COMMAND... prints what the library has chosen for messages, and for each peer.
transports() {
	exits 0 "$@" --mca pml_base_verbose 10 --mca btl_base_verbose 50 -hosts head:2,node2 "$TUNED"
	prints passed passed passed
	grep -oE 'select: component \w+ selected|Using \w+ btl for send' err | sort | uniq -c
}

# The library ends up where it would have by itself.
transports mpiexec >tuned
transports env MUSTER_TUNE=0 mpiexec >untuned
grep -q 'ob1 selected' tuned && grep -q 'Using tcp' tuned || fail "the transports are not shown: $(<tuned)"
diff tuned untuned

# A host that has the settings talks to one that has not, as a rank behind a shell has not.
exits 0 mpiexec -hosts head,node2 -n 1 "$TUNED" : -n 1 sh -c 'echo "${OMPI_MCA_mtl-untuned}"; exec "$0"' "$TUNED"
prints passed passed untuned

# A spawn does not carry them to another host, though Open MPI passes on the parent's variables.
exits 0 mpiexec -hosts head,node2 -n 1 "$TUNED" sh -c 'echo "${OMPI_MCA_mtl-untuned}"; exec "$0"' "$TUNED"
prints passed passed untuned

# OpenSHMEM still runs on UCX. Not every build of Open MPI 4 comes with one.
if [[ -e $OPENMPI_BIN/../lib/libucp.so.0 && -e $OPENMPI_BIN/oshcc ]]; then
	OMPI_CC=cc OSHMEM_CC=cc "$OPENMPI_BIN/oshcc" -o shmem "$SHMEM_SOURCE"
	exits 0 mpiexec -n 2 ./shmem
	prints 'PE 0 got 1' 'PE 1 got 0'
	says ''
fi
