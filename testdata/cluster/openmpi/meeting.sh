# Several jobs share the CPUs, and the other transports take long to find that they have no device.
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=^ofi,uct,usnic,openib,smcuda
(umask 077; pmiserv secret >secret)
pmiserv serve -listen 127.0.0.1:7000 -secret-file secret >listening 2>&1 &
eventually test -s listening
named=(mpiexec -timeout 200 -nameserver 127.0.0.1:7000 -secret-file secret)
serve() {
	rm -f published found accepted connected
	begin "${named[@]}" "$@"
	eventually test -e published
}

# Two jobs call at once. Each shares one host with the server, and one has another besides.
serve -hosts head,node1 "$MEET" serve 2
"${named[@]}" -hosts node1,node2 "$MEET" call plainly >first &
first=$!
"${named[@]}" -n 1 "$MEET" call plainly >second
wait "$first"
ends 0
cat first second >>out
prints 'server '{0,1}' met '{1,2} 'client '{0,1,0}' met 2'
says ''

# lose_client OPTION... kills a client's mpiexec while the server waits for a message of its rank.
lose_client() {
	serve "$@" -n 1 "$MEET" serve 1
	"${named[@]}" -n 1 "$MEET" call silently &
	eventually test -e accepted -a -e connected
	kill -KILL $!
}
lose_client
wait "$job" || true # The library may see its connection break before mpiexec hears from the name server.
grep -aqE '^mpiexec: (a job that this one is connected to has ended|rank 0 )|^server 0 met -1' out err || fail "the server got no error"
if [[ $SURVIVOR ]]; then
	lose_client --with-ft ulfm
	ends 0
	prints 'server 0 met -1'
fi

# The server dies before it accepts.
serve -n 1 "$MEET" serve 0
server=$job
begin "${named[@]}" -n 1 "$MEET" call plainly
eventually test -e found
kill -KILL "$server"
! wait "$job" || fail "the client has connected to nobody"
grep -q 'aborted the job' err || fail "the client got no error"
