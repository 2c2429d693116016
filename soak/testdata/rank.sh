#!/bin/sh
# A rank of the soak: in each round it writes output, and trades a value with its neighbour.
# It is a shell script because that is one thread, which starts quickly and outlasts any limit on processes.
#
# The SOAK_ variables come from trial_test.go. Each step is told to the journal, a pipe that bypasses Muster.
exec 3>"$SOAK_DIR/journal"
rank=$PMI_RANK
note() { echo "$rank $*" >&3; }

# Like a rank that spins in MPI, it ends only if Muster ends it.
hang() { exec sleep 600; }

ask() {
	echo "cmd=$1" >&7 && read -r reply <&7 || hang
} 2>/dev/null

trade_by_pmi() {
	ask "put kvsname=$space key=$1.$rank value=$1.$rank"
	ask barrier_in
	ask "get kvsname=$space key=$1.$2"
	got=${reply##*value=}
	got=${got%% *}
}

trade_by_pmiserv() {
	pmiserv put soak "$SOAK_TRIAL.$1.$rank" "$1.$rank" &&
		pmiserv barrier "$SOAK_TRIAL" "$PMI_SIZE" &&
		got=$(pmiserv get soak "$SOAK_TRIAL.$1.$2") || hang
} 2>/dev/null

batches=0 lines=0
write_batch() {
	batches=$((batches + 1))
	while [ $lines -lt $((batches * SOAK_LINES)) ]; do
		printf 'rank %d line %0400d\n' "$rank" $((lines += 1))
	done
	printf 'rank %d line %0400d\n' "$rank" $batches >&2
	note wrote
}

# A daemon, and a file that is named as MPICH 5 names its shared memory.
make_a_mess() {
	setsid sleep 600 >/dev/null 2>&1 3>&- 7>&- &
	[ -n "$space" ] || return
	hash=2166136261
	for byte in $(printf %s "$space" | od -v -An -tu1); do hash=$(((hash ^ byte) * 16777619 & 0xffffffff)); done
	[ $hash != 2166136261 ] || return # od has been stopped
	: >"$(printf /dev/shm/mpich_shm_%x_%s $hash "$SOAK_TRIAL")"
} 2>/dev/null

# The inner shell ends at its first fork that fails.
use_up_processes() {
	sh -c 'while :; do sleep 600 & done' >/dev/null 3>&- 7>&-
} 2>/dev/null

[ "$rank" != "$SOAK_DEAF" ] || trap '' TERM
note started $$ $PPID
space=
if [ "$SOAK_TRADE" = pmi ]; then
	ask 'init pmi_version=1 pmi_subversion=1'
	ask get_my_kvsname
	space=${reply##*kvsname=}
	space=${space%% *}
fi
[ "$rank" != "$SOAK_MESSY" ] || make_a_mess
[ "$rank" != "$SOAK_GREEDY" ] || use_up_processes

neighbour=$(((rank + 1) % PMI_SIZE))
while [ $batches -lt "$SOAK_ROUNDS" ]; do
	write_batch
	[ "$rank.$batches" != "$SOAK_HELD.$SOAK_ROUNDS" ] || hang
	"trade_by_$SOAK_TRADE" $batches $neighbour
	[ "$got" = $batches.$neighbour ] || {
		echo "in round $batches, rank $rank got: $got" >&2
		exit 3
	}
done
[ -z "$space" ] || ask finalize
write_batch
note ended
