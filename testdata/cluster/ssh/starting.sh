where=(sh -c 'echo $PMI_RANK $(hostname)')
agent=(sh -c 'readlink /proc/$PPID/exe')
logins() { cat /run/cluster/node*/sshd.log | grep -c Accepted; }

# One login a host, whose noise is dropped.
echo 'A banner' >/run/cluster/banner
echo 'echo noise; printf more; printf complaint >&2' >$home/.bashrc
exits 0 mpiexec -hosts node1:2,node2 -n 4 "${where[@]}"
prints '0 node1' '1 node1' '2 node2' '3 node1'
says ''
[[ $(logins) == 2 ]]

# So is that of a process which the login leaves running, and which keeps ssh from ending.
echo "(until [ -e $PWD/on ]; do sleep .01; done; while printf 'late noise'; do sleep .001; done) &" >$home/.bashrc
head -c 3000000 /dev/urandom >input
exits 0 mpiexec -hosts node1 sh -c 'touch on; cat' <input
cmp out input
exits 125 mpiexec -host-timeout 1h -hosts node1 sh -c 'kill -9 $(ps -o ppid= -p $PPID); sleep 600'
says 'mpiexec: lost node1: its agent was killed by SIGKILL .*'
rm $home/.bashrc

# Settings for interactive logins do no harm.
printf '%s\n' 'RequestTTY force' 'RemoteCommand tmux attach' 'EscapeChar ~' 'ControlMaster auto' 'ControlPersist yes' \
	'ControlPath /run/cluster/%h.master' 'StdinNull yes' 'ForkAfterAuthentication yes' >$home/.ssh/config
printf '\n~.\r\n' >escape
exits 0 mpiexec -hosts node1 cat <escape
cmp out escape
nothing_left
rm $home/.ssh/config

# Each host has its own /dev/shm, so Muster must be sent, under any login shell.
only_here="/dev/shm/it's \"here\"!/mpiexec"
mkdir -p "${only_here%/*}" $home/.config/fish
cp "$(command -v mpiexec)" "$only_here"
echo 'echo -n noise; setenv TMPDIR /dev/shm/tcsh' >$home/.cshrc
echo 'echo -n noise; set -x TMPDIR /dev/shm/fish' >$home/.config/fish/config.fish
echo 'export TMPDIR=/dev/shm/bash' >$home/.bashrc
for shell in tcsh fish bash; do
	passwd=$(sed "/^root:/s|[^:]*\$|$(command -v $shell)|" /etc/passwd)
	echo "$passwd" >/run/cluster/passwd
	exits 0 "$only_here" -hosts node1 "${agent[@]}"
	[[ $(<out) == /dev/shm/$shell/muster-0/muster-* ]]
done

# A copy sends itself on.
exits 0 "$only_here" -fanout 1 -hosts node1,node2,node3 sh -c 'echo $(hostname) ${SSH_CLIENT%% *}'
prints 'node1 10.77.0.1' 'node2 10.77.0.11' 'node3 10.77.0.12'

# Folders that forbid exec, are full or are read-only are passed over.
ssh node3 'rm -r /dev/shm/bash/*; mount -t tmpfs -o noexec none /dev/shm/bash
	mount -t tmpfs -o size=64k none /tmp; mount -t tmpfs -o ro none /var/tmp' 2>/dev/null
exits 125 "$only_here" -no-ship -hosts node3 true
says 'mpiexec: cannot start node3: Muster is not at .* or on its PATH, and -no-ship forbids sending it.*'
exits 0 "$only_here" -hosts node3 -wdir / "${agent[@]}"
[[ $(<out) == $home/.cache/muster-0/muster-* ]]

# A host whose name comes late is waited for. This stand-in gives it one once ssh has failed.
cat >late <<'END'
#!/bin/sh
ssh "$@" || { echo 10.77.0.12 late >>/run/cluster/hosts; exit 255; }
END
chmod +x late
exits 0 mpiexec -launcher-exec ./late -hosts late hostname
prints node2
