# Fences, group barriers and names, between the head and two hosts, directly and through a tree.
cat >pmi <<'END'
init
repeat 3
	put round$i-$rank from $rank
	barrier
	get round$i-$next from $next
end
put k$rank v$rank
1: > cmd=barrier_in group=1,5:5
5: > cmd=barrier_in group=1,5:5
1: < cmd=barrier_out tag=5
5: < cmd=barrier_out tag=5
1: get k5 v5
> cmd=barrier_in group=NODE:6
< cmd=barrier_out tag=6
> cmd=publish_name service=s$rank port=p$rank
< cmd=publish_result rc=0
barrier
> cmd=lookup_name service=s$next
< cmd=lookup_result rc=0 port=p$next
finalize
END
exits 0 mpiexec -hosts head,node1,node2 -ppn 2 rank pmi
exits 0 mpiexec -hosts head,node1,node2 -ppn 2 -fanout 1 -pmi-port rank pmi

# An empty stdin is not passed on, so a rank has the same on every host.
exits 0 mpiexec -stdin all -hosts node1,node2 readlink /proc/self/fd/0 </dev/null
prints /dev/null /dev/null

# Words, variables, the folder, stdin and labels.
echo in >input
exits 0 env V='$x "y"' HOSTNAME=head TMPDIR=/t CUDA_VISIBLE_DEVICES=3 mpiexec -l -hosts node1,node2 \
	sh -c 'echo "<$1><$2>$V $HOSTNAME $TMPDIR $CUDA_VISIBLE_DEVICES $PWD <$(cat)>"' - '' "a 'b *" <input
prints "[0] <><a 'b *>\$x \"y\" node1 /t 3 $PWD <in>" "[1] <><a 'b *>\$x \"y\" node2 /t 3 $PWD <>"
head -c 3000000 /dev/urandom >input
exits 0 mpiexec -hosts node2 cat <input
cmp out input

# Binding.
cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
exits 0 mpiexec -hosts node1 -bind-to "user:$cpu" awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status
prints "$cpu"

# Signals, and the verdict.
begin mpiexec -hosts node1,node2 rank -e 'catch USR1' 'mark up$rank' caught
eventually test -s up0 -a -s up1
kill -USR1 $job
ends 0
prints 'caught SIGUSR1' 'caught SIGUSR1'
exits 137 mpiexec -hosts node1,node2 sh -c '[ $PMI_RANK = 1 ] && kill -9 $$; sleep 600'
says 'mpiexec: rank 1 .*node2.*SIGKILL.*'

# A flood that nobody reads holds up neither a fence on the same link, nor the pings, nor a signal.
mkfifo unread
exec 3<>unread
begin sh -c 'exec "$@" >unread' - mpiexec -host-timeout 2s -hosts node1,node2 yes
sleep 4 # twice the time limit
kill -INT $job
ends 130
begin sh -c 'exec "$@" >unread' - mpiexec -hosts node1,node2 sh -c 'yes & exec rank -e init "repeat 200" barrier end "mark met\$rank" hang'
eventually test -s met0 -a -s met1
kill -TERM $job
ends 143
nothing_left
