$S secret >secret
$S secret >other
export MUSTER_SECRET_FILE=$PWD/secret

# serve NODE PORT OPTION... leaves the server's pid in $server.
serve() {
	rm -f address
	ip netns exec $1 unshare --uts sh -c 'hostname $0; exec "$@"' $1 $S serve -listen :$2 "${@:3}" >address 2>>log &
	server=$!
	appear address
}
serve node1 7000 -allow-launch
first=$server
serve node1 7001
serve node1 7002 -allow-launch -max-connections 1
serve node2 7000 -allow-launch

cpus=$(taskset -cp $$ | sed 's/.*: //')
low=${cpus%%[,-]*} high=${cpus##*[,-]}
printf '%s\n' node1:7000:$high node2:7000:$low node1:7000:$low >hosts
echo node1:7001:$low >ordinary
echo node1:7002:$low >small

step "a line is one slot, bound to its core, and ranks are not told of the secret"
ends 0 $M -f hosts sh -c 'echo $(hostname) $(taskset -cp $$ | sed "s/.*: //") ${MUSTER_SECRET_FILE-unset}'
prints "node1 $high unset" "node2 $low unset" "node1 $low unset"
printf '%s\n' head node2:7000:$low >mixed
ends 0 $M -f mixed sh -c 'echo $(hostname) ${MUSTER_SECRET_FILE-unset}'
prints "head unset" "node2 unset"

step "a core that the host lacks is blamed on its line"
echo node1:7000:8191 >absent
ends 2 $M -f absent true
says 'node1.*address:port:core.* names CPU 8191'

step "streams pass whole"
head -c 3000000 /dev/urandom >noise
timeout 60 $M -f small cat <noise | cmp - noise || fail "the bytes have changed"

step "both sides need the secret"
ends 2 env -u MUSTER_SECRET_FILE $S serve -listen 127.0.0.1:0 -allow-launch
says 'allow-launch needs a secret'
env -u MUSTER_SECRET_FILE timeout 60 $M -f hosts touch up 2>err && fail "it ran without a secret"
says 'secret-file'
ends 125 $M -secret-file other -f hosts touch up
says 'different secret'
[ -e up ] && fail "a rank has run"

step "each kind of server refuses the other's clients, even with its secret"
ends 125 $M -f ordinary true
says 'node1.*without -allow-launch'
ends 125 $S put -server node1:7000 space key value
says 'with -allow-launch.*nothing else'

step "-max-connections"
eventually none_left
begin $M -f small sh -c 'echo >up; until [ -e go ]; do sleep 0.1; done'
appear up
ends 125 $M -f small true
says 'limit of 1 connections \(-max-connections\)'
touch go
reaped 0
eventually $M -f small true

step "a killed agent"
begin $M -f hosts sh -c "$sleeper"
appear up0 up1 up2
kill -KILL $(cat up0)
reaped 125
says node1
eventually none_left

step "a killed mpiexec"
begin $M -f hosts sh -c "$sleeper"
appear up0 up1 up2
kill -KILL $job
reaped 137
eventually none_left

step "a restart"
ends 0 $M -f hosts -max-restarts 1 sh -c '[ $MUSTER_RESTART_COUNT = 1 ] && echo again'
[ "$(xargs <out)" = "again again again" ] || fail "wanted three ranks"

step "in a pool, each job gets the cores of its own lines, and ranks are not told of the secret"
cat >sweep <<'END'
for i in 0 1 2; do
	$M sh -c 'echo $(hostname) $(taskset -cp $$ | sed "s/.*: //") ${MUSTER_SECRET_FILE-unset}; echo >up$0; until [ -e up0 -a -e up1 -a -e up2 ]; do sleep .02; done' $i &
done
wait
END
ends 0 $M -pool -f hosts bash sweep
prints "node1 $high unset" "node2 $low unset" "node1 $low unset"
ends 0 env -u MUSTER_SECRET_FILE $M -pool -secret-file secret -f hosts $M -n 3 hostname
prints node1 node1 node2
eventually none_left

step "a killed server"
begin $M -f hosts sh -c "$sleeper"
appear up0 up1 up2
kill -KILL $server
reaped 125
says node2
eventually none_left

step "SIGTERM ends a server's jobs"
echo node1:7000:$low >hosts
begin $M -f hosts sh -c "$sleeper"
appear up0
kill -TERM $first
wait $first || fail "the server ended with $?"
reaped 125
says node1
eventually none_left
