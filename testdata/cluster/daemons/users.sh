# Ann runs the jobs. Her home is read-only, and no host allows exec in /tmp or /dev/shm. Bob is another user.
printf '%s\n' ann:*:60590:60590::/run/cluster/ann:/bin/sh bob:*:60591:60591::/:/bin/sh >>/run/cluster/passwd
ann='setpriv --reuid 60590 --regid 60590 --clear-groups env HOME=/run/cluster/ann USER=ann LOGNAME=ann'
bob='setpriv --reuid 60591 --regid 60591 --clear-groups'
on() { nsenter --mount --net --wd=. --target "$(cat /run/cluster/$1/sshd.pid)" "${@:2}"; }

mkdir -p /run/cluster/{ann,bin,openmpi,work}
cp -r /run/cluster/home/.ssh /run/cluster/ann
chown -R ann /run/cluster/{ann/.ssh,work}
chmod -R a-w /run/cluster/ann
cd /run/cluster/work
cp $M $S "${M%/*}/muster-pmix" ../bin
cp $MPICH_PROBE mpich
cp $PROBE openmpi
unset TMPDIR "${!XDG_@}"
export PATH=/run/cluster/bin:$PATH OPAL_PREFIX=/run/cluster/openmpi LD_LIBRARY_PATH=/run/cluster/openmpi/lib
for host in '' 'on node1' 'on node2'; do
	$host sh -ec 'mount --bind "$0" $OPAL_PREFIX
		mount -t tmpfs -o noexec tmp /tmp; mount -t tmpfs tmp /var/tmp; mount -o remount,noexec /dev/shm' "${OPENMPI_BIN%/*}" || exit
done

# plant HOST FILE has Bob leave a program there, which leaves a mark if it is ever run.
plant() { on $1 $bob sh -ec 'mkdir -p "${0%/*}"; printf "#!/bin/sh\ntouch $PWD/planted\n" >"$0"; chmod 755 "$0"' $2 || exit; }

# call PORT has Bob connect and keep silent until the other end closes.
call() { $bob timeout 30 bash -c 'exec 3<>/dev/tcp/127.0.0.1/$0 && { cat <&3 2>/dev/null; true; }' $1; }
ports_of() { ss -Hltnp | sed -n "/\"$1\"/s/.*:\([0-9][0-9]*\) .*/\1/p"; }
together=('rank '{0,1}' of 2: sum 1, 2 on its node')
apart=('rank '{0,1}' of 2: sum 1, 1 on its node')
held='echo >up${PMI_RANK-$MPI_LOCALRANKID}; until [ -e go ]; do sleep 0.02; done'

step "Bob gets nothing from the ports, the socket and the files of a job"
begin $ann timeout 60 mpiexec -pmi-port -pmix -n 2 -events events -checkpoint-dir saved -checkpoint-signal WINCH sh -c \
	"./openmpi; $held; ./mpich"
appear up0 up1
listed=$($ann mpiexec -status | awk 'NR == 2 { print $1 }')
$ann mpiexec -status $listed | grep -q '^0-1 ' || fail "Ann has no status"
[ "$($bob mpiexec -status)" = "no jobs" ] || fail "Bob sees a job"
socket=$(grep -o -m 1 'muster-job-60590-.*' /proc/net/unix)
ask='socket(S, AF_UNIX, SOCK_STREAM, 0); connect(S, pack_sockaddr_un("\0$ARGV[0]")) or die; $SIG{PIPE} = "IGNORE"; syswrite(S, "j"); print <S>'
$ann perl -MSocket -e "$ask" $socket | grep -q '"size":2' || fail "the socket does not answer Ann"
[ "$($bob perl -MSocket -e "$ask" $socket && echo closed)" = closed ] || fail "the socket answers Bob"
ports=($(ports_of mpiexec) $(ports_of muster-pmix))
[ ${#ports[@]} = 3 ] || fail "wanted the PMI port, the relay and libpmix's port: $(ss -ltnp)"
for port in ${ports[@]}; do
	[ "$(call $port && echo closed)" = closed ] || fail "port $port does not drop Bob: $(ss -ltnp)"
done
[ -n "$(ls /dev/shm)" ] && [ -z "$($bob find /dev/shm /tmp /var/tmp -mindepth 1 \( -readable -o -writable \))" ] ||
	fail "wanted only private files: $(ls -l /dev/shm /tmp /var/tmp)"
touch go
reaped 0
prints "${together[@]}" "${together[@]}"
grep -q '"event":"job_end","status":0' events && [ -d saved ] || fail "wanted events and a checkpoint folder"

step "the name of one PMIx folder does not tell another's"
ends 0 $ann mpiexec -hosts node1,node2 -max-restarts 1 sh -c \
	'./openmpi; ls -d /dev/shm/muster-pmix-* >up$MUSTER_RESTART_COUNT$PMI_RANK; until [ -s up00 -a -s up01 ]; do sleep 0.02; done; [ $MUSTER_RESTART_COUNT = 1 ]'
[ "$(cat up?? | grep -Eo '[0-9a-f]{16,}' | sort -u | wc -l)" = 4 ] || fail "wanted four unrelated names: $(cat up??)"

step "a checkpoint marker does not follow Bob's link"
mkdir -m 1777 common
$ann sh -c 'echo precious >mine'
begin $ann timeout 60 mpiexec -hosts head,node1 -max-restarts 1 -checkpoint-dir common sh -c "$held; [ \$MUSTER_RESTART_COUNT = 1 ]"
appear up0 up1
for marker in common/.muster_*; do rm $marker && $bob ln -s ../mine $marker || fail "no marker"; done
touch go
reaped 0
[ "$(cat mine)" = precious ] || fail "Ann's file was emptied"

step "pmiserv -n"
$ann pmiserv -n 2 >tickets 2>/dev/null &
server=$!
eventually eval '[ "$(wc -l <tickets)" = 2 ]'
ends 0 $ann sh -c 'env $(head -1 tickets) ./mpich & env $(tail -1 tickets) ./mpich && wait $!'
prints "${together[@]}"
wait $server || fail "the server ended with $?"

step "pmiserv serve, join and join -serve"
$ann pmiserv serve -listen 127.0.0.1:7000 >address 2>/dev/null &
server=$!
appear address
ends 125 $bob pmiserv join -server 127.0.0.1:7000 -job j -n 2 true
ends 0 $ann sh -c '"$@" & "$@" && wait $!' - pmiserv join -server 127.0.0.1:7000 -job j -n 2 ./openmpi
prints "${together[@]}"
kill $server
ends 0 $ann pmiserv join -serve -server 127.0.0.1:7001 -job j -n 2 -rank 0 -ppn 2 ./mpich
prints "${together[@]}"

step "pmiserv serve -allow-launch"
$ann sh -c 'umask 077; pmiserv secret >secret'
$ann pmiserv serve -listen 127.0.0.1:7002 -allow-launch -secret-file secret >address2 2>/dev/null &
server=$!
appear address2
echo "127.0.0.1:7002:$(taskset -cp $$ | sed 's/.*[ ,-]//')" >hosts
ends 125 $bob pmiserv status -server 127.0.0.1:7002
ends 0 $ann mpiexec -secret-file secret -f hosts id -un
prints ann
kill $server

# From here on Muster is only on the head, and Bob has been first at every name that it might use on a node.
only_here=/var/tmp/ann/mpiexec
$ann sh -c 'mkdir /var/tmp/ann && cp ../bin/mpiexec ../bin/muster-pmix /var/tmp/ann'
plant node1 $only_here
on node2 $bob sh -c "mkdir /var/tmp/ann && ln -s /run/cluster/bin/mpiexec $only_here"
for node in node1 node2; do
	plant $node /var/tmp/libexec/muster/muster-pmix
	on $node $bob mkdir -m 777 {/tmp,/var/tmp,/dev/shm}/muster-60590
done
agent='readlink /proc/$PPID/exe | grep -q ^$0 && exec ./openmpi'

step "ssh sends Muster and its helper"
ends 0 $ann $only_here -hosts node1,node2 sh -c "$agent" /var/tmp/muster-60590.
prints "${apart[@]}"
# This task sends no messages: after some between hosts, MPICH 4.0 may hang in MPI_Finalize.
ends 0 $ann $only_here -no-ship -hosts node1,node2 ./mpich attributes
prints 'rank '{0,1}': appnum 0, universe -1'

step "so does Slurm, to the folder that each node can run it from"
on node2 sh -c 'mount -o remount,noexec /var/tmp; mount -o remount,exec /dev/shm'
ends 0 $ann salloc -Q -N2 $only_here sh -c "$agent" '/\(var/tmp\|dev/shm\)/muster-'
prints "${apart[@]}"
[ -e planted ] && fail "Bob's program has run"

step "a node with no such folder says so"
on node2 mount -o remount,noexec /dev/shm
why='node2: .*no folder can take a copy: /tmp does not allow exec, /var/tmp does not allow exec, .*/.cache cannot be written, /dev/shm does not'
ends 125 $ann salloc -Q -N2 $only_here true
says "$why"
ends 125 $ann $only_here -hosts node2 true
says "$why"
eventually none_left
