# hosts.sh FARM...: ranks of package comm on several hosts. The arguments run the scene "farm" of its tests.
. "$(dirname "$0")/../ssh/prelude.bash"
farm=("$@")

halfway() {
	rm -f go out
	begin mpiexec -restart rank "$@" "${farm[@]}" wait
	eventually has 4 'half way'
}
has() { [[ -e out && $(grep -c "$2" out) -ge $1 ]]; }
agents() { ip netns pids "$1" | xargs -r ps -o pid=,args= -p | awk '/--muster-agent/ && !/sh -c/ { print $1 }'; }
# started RANK:HOST... is every start of a rank.
started() {
	[[ $(awk '/^start/ { print $2 ":" $4 }' out | sort | xargs) == "$*" ]] || fail "want the starts $*"
	has 4 passed || fail "not all ranks have passed"
}

# A lost host costs one restart. Its ranks go to the spare slots, here on a host that has ranks and on one that has none.
halfway -max-restarts 1 -n 4 -hosts node1:2,node2:3,node3:1 -checkpoint-dir /dev/shm/saved
kill -9 $(agents node1)
touch go
ends 0
started 0:node1 0:node2 1:node1 1:node3 2:node2 3:node2
says 'mpiexec: lost node1.*; restarting its ranks on node2, node3 in .*\(restart 1 of 1\).*'
[[ -z $(ls -A /dev/shm/saved) ]]

# A host that shuts down in order does too, and its ranks can move again.
halfway -max-restarts 2 -n 4 -hosts node1:2,node2:2,node3:2,node4:2
kill $(agents node2)
eventually has 6 'half way'
kill -9 $(agents node3)
touch go
ends 0
started 0:node1 1:node1 2:node2 2:node3 2:node4 3:node2 3:node3 3:node4
says 'mpiexec: the agent on node2 got SIGTERM \(ranks 2-3\); restarting its ranks on node3 .*lost node3.*'

# A host that is cut off closes no connection. One below it in a tree is not to blame, and gets its ranks again.
halfway -max-restarts 1 -n 4 -hosts node1:1,node2:1,node3:2,node4:1 -fanout 1 -host-timeout 3s
ip -n node2 link set eth0 down
touch go
ends 0
ip -n node2 link set eth0 up
started 0:node1 1:node2 1:node4 2:node3 2:node3 3:node3 3:node3

halfway -max-restarts 1 -n 4 -hosts node1:2,node3:2
kill -9 $(agents node3)
ends 125
says 'mpiexec: lost node3.*; the host list has no unused slot for 2 ranks'

# Every host has one address that is also every other's, as Docker's bridge is. It must not be in the way.
for host in node1 node3; do
	ip -n $host address add 172.17.0.1/16 dev lo
done
exits 0 mpiexec -hosts node1:2,node3:2 "${farm[@]}"
started 0:node1 1:node1 2:node3 3:node3

# The ranks of pmiserv join.
(umask 077 && pmiserv secret >secret)
join="$(type -p pmiserv) join -server node1:7000 -secret-file $PWD/secret -job farm -n 4 -ppn 2"
ssh node1 $join -rank 0 -serve "${farm[@]}" >first 2>err &
exits 0 ssh node3 $join -rank 2 "${farm[@]}"
wait $!
[[ $(cat first out | grep -c passed) == 4 ]]
nothing_left
