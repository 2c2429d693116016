# Agents relay a fence's data. Under -fanout 1 they form a chain: mpiexec, node1, node2, node3.

# In each round a rank waits for its file go, puts 600 bytes, and after the barrier checks the next rank's.
cat >exchange <<'END'
#!/bin/bash
ask() { echo "$1" >&$PMI_FD; read -r reply <&$PMI_FD; }
trap '' TERM
ask "cmd=init pmi_version=1 pmi_subversion=1"
ask "cmd=get_my_kvsname"
space=${reply##*kvsname=} next=$(((PMI_RANK + 1) % 3))
space=${space%% *}
ps -o ppid= -p $PPID >up$PMI_RANK
for round in $(seq $1); do
	until [ -e go$PMI_RANK ]; do sleep .02; done
	ask "cmd=put kvsname=$space key=$round-$PMI_RANK value=$(printf %0600d $round$PMI_RANK)"
	echo cmd=barrier_in >&$PMI_FD
	# Once the second line has come, the agent has surely reported the fence.
	echo "$PMI_RANK enters"
	until grep -q "$PMI_RANK enters" out; do sleep .02; done
	echo "$PMI_RANK waits"
	read -r reply <&$PMI_FD
	ask "cmd=get kvsname=$space key=$round-$next"
	[[ $reply == *value=$(printf %0600d $round$next)* ]] || exit 1
	echo "$PMI_RANK has passed $round"
done
ask cmd=finalize
END
chmod +x exchange

has_lines() { [ "$(grep -Ec -- "$2" $3)" = $1 ]; }
start() {
	rm -f go? out err
	begin salloc -Q -N3 -n3 $M -verbose -fanout 1 -grace 60 ./exchange $1
	appear up0 up1 up2
	eventually has_lines 3 'listening for relays' err
}
# got HOST SOURCE COUNT
got() { has_lines $3 "$1: a fence's data has come: from=\"?$2" err || fail "wanted $3 parcels on $1 from $2"; }
# A stopped node1 has reported the fence, which then passes.
stall_first_relay() {
	touch go0
	eventually grep -q '0 waits' out
	kill -STOP $(cat up0)
	touch go1 go2
}

step "mpiexec sends a fence to one agent"
is_relayed() {
	rm -f up?
	start 2
	touch go0 go1 go2
	reaped 0
	has_lines 2 'from=mpiexec' err && has_lines 4 'from="a relay' err
}
patience=120 eventually is_relayed # On a machine that stalls, mpiexec rightly steps in.

step "a relay that stalls holds up no other host"
start 1
stall_first_relay
eventually has_lines 2 'has passed' out
kill -CONT $(cat up0)
reaped 0
got node2 mpiexec 1

step "a relay that is killed takes no other host with it"
start 1
stall_first_relay
eventually grep -q "node2: awaiting a fence's data" err
kill -KILL $(cat up0)
reaped 125
has_lines 2 '[12] has passed 1' out || fail "the other ranks did not get the fence"
has_lines 1 'mpiexec: lost ' err && grep -q 'mpiexec: lost node1' err || fail "wanted node1 to be lost, and no other"

step "agents that cannot reach each other get the data from mpiexec"
ip -n node1 route add prohibit 10.77.0.12
ip -n node2 route add prohibit 10.77.0.13
ip -n node3 route add prohibit 10.77.0.11
start 2
touch go0 go1 go2
reaped 0
for node in node1 node2 node3; do got $node mpiexec 2; done
eventually none_left
