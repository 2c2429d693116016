# A jump host that takes two logins at a time sheds the rest, and they are tried again. It runs after ../ssh/prelude.bash.
ip netns exec node2 /usr/sbin/sshd -f /run/cluster/sshd_config -p 2222 -o MaxStartups=2 -o PidFile=$PWD/jump.pid -E $PWD/jump.log
eventually test -s jump.pid
printf '%s\n' 'Host jump' 'HostName node2' 'Port 2222' 'Host far*' 'HostName node1' 'ProxyJump jump' \
	'Host *' 'KexAlgorithms curve25519-sha256' >$home/.ssh/config
exits 0 mpiexec -hosts 'far[1-8]' hostname
prints node1{,,,,,,,}
says ''
grep -q MaxStartups jump.log

# The cause of a failure behind it is not lost among ssh's other lines.
exits 125 mpiexec -hosts nobody@far1 true
says 'mpiexec: cannot start far1: nobody@node1: Permission denied \(publickey\)\. \(rank 0\)'
