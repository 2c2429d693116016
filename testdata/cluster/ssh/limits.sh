# Ranks get the caller's umask and three of its soft limits on every host.
show='echo $(umask) $(ulimit -Ss) $(ulimit -Sc) $(ulimit -Sn)'
(
	umask 027
	ulimit -Ss 4000 -Sc 0 -Sn 333
	exits 0 mpiexec -fanout 1 -hosts head,node1,node2 sh -c "$show"
	prints '0027 4000 0 333'{,,}

	# So does a rank that is spawned on a new host, by a job that had none.
	echo "$show >spawned" >child
	exits 0 mpiexec rank -e init \
		'send "mcmd=spawn\nnprocs=1\nexecname=sh\ntotspawns=1\nspawnssofar=1\nargcnt=1\narg1=child\n"' \
		'send "info_num=1\ninfo_key_0=host\ninfo_val_0=node3\nendcmd\n"' '< cmd=spawn_result rc=0' finalize
	[[ $(<spawned) == '0027 4000 0 333' ]] || fail "the spawned rank has $(<spawned)"

	# So does a rank that starts again. A low limit on files does not hold the agent back.
	ulimit -Sn 24
	exits 0 mpiexec -restart rank -max-restarts 1 -hosts node1 -n 20 sh -c "mkdir once 2>/dev/null && exit 1; $show"
	[[ $(uniq -c out) == *' 20 0027 4000 0 24' ]] || fail 'want 20 equal lines'
)

# A host's hard limits bound them, and the caller's other limits stay behind.
cat >strict <<'END'
#!/bin/sh
ulimit -n 200 && ulimit -s 3000 && ulimit -St unlimited && ulimit -Sc 0 && exec /bin/sh
END
chmod +x strict
(
	ulimit -Ss 4000 -Sn 333 -St 900
	prlimit --pid $BASHPID --core=8192: 2>/dev/null || : # The hard limit may be 0.
	exits 0 mpiexec -launcher-exec ./strict -hosts node1 sh -c 'echo $(ulimit -Ss) $(ulimit -Sn) $(ulimit -St) $(ulimit -Sc)'
	prints "3000 200 unlimited $(sh -c 'ulimit -Sc')"
)
