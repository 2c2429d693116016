#!/bin/sh
# This is the shell rank of a mix. In each round it reads stdin, writes output, works and waits in a barrier.
# The SOAK_ variables come from mix_test.go, and steps_test.go explains the journal. testdata/mpi/mixed.c does the same in MPI.
exec 3>>"$SOAK_DIR/journal"
note() { echo "$$ $MUSTER_RESTART_COUNT $PMI_RANK $*" >&3; }

# A signal to the process group kills the sleep, and the shell is not to say so.
rest() { [ "$1" = 0 ] || sleep "$(($1 / 1000)).$((($1 % 1000) / 100))$((($1 % 100) / 10))"; } 2>/dev/null

# Like a rank that spins in MPI, it ends only if Muster ends it.
hang() { while :; do rest 100; done; }

save_and_go_on() {
	interrupted=yes
	note saved
}

save_and_exit() {
	rest "$SOAK_SAVE_MS"
	note saved
	exit 3
}

# A trap ends a read early, with a part of the line.
read_line() {
	line=
	while :; do
		interrupted=
		read -r part && break
		line=$line$part
		[ -n "$interrupted" ] || return 1
	done
	line=$line$part
}

ask() { printf '%b\n' "$1" >&7 && read_line <&7 || hang; } 2>/dev/null

read_input() {
	note reading
	if read_line; then
		note read $((${#line} + 1))
	else
		note read ${#line}
	fi
}

lines=0
write_batch() {
	last=$((lines + SOAK_LINES))
	while [ $lines -lt $last ]; do
		lines=$((lines + 1))
		printf 'pid %d line %0400d\n' $$ $lines
	done
	note wrote $lines
}

spawn() {
	ask "mcmd=spawn\nnprocs=2\nexecname=$0\ntotspawns=1\nspawnssofar=1\nargcnt=0\npreput_num=0\ninfo_num=0\nendcmd"
}

play_round() {
	[ "$SOAK_READERS" != all ] && [ "$SOAK_READERS" != "$PMI_RANK" ] || read_input
	write_batch
	rest "$SOAK_WORK_MS"
	[ "$PMI_RANK.$1" != "0.$SOAK_SPAWN_ROUND" ] || spawn
	ask cmd=barrier_in
}

rest "$SOAK_LOAD_MS" # Until now, the checkpoint signal would kill it.
trap '' USR1         # That is how -disable-auto-cleanup tells of another's death.
case $SOAK_SAVES in
often) trap save_and_go_on USR2 ;;
last) trap save_and_exit USR2 ;;
*) trap save_and_exit TERM ;;
esac
note started "${PMI_SPAWNED:-0}" "${SOAK_HOST:-$PMI_HOSTNAME}" $PPID "${MASTER_ADDR:--}"

ask 'cmd=init pmi_version=1 pmi_subversion=1'
round=1
while [ -z "$PMI_SPAWNED" ] && [ $round -le "$SOAK_ROUNDS" ]; do
	# Under -restart rank, a new process leaves out the barriers that were passed before it began.
	if [ -z "$SOAK_REJOINS" ] || [ "$MUSTER_RESTART_COUNT" = 0 ] || [ $lines != 0 ] || [ ! -e "$SOAK_DIR/passed.$round" ]; then
		play_round $round
		: >"$SOAK_DIR/passed.$round"
	fi
	round=$((round + 1))
done
ask cmd=finalize
write_batch
note ended
