# Prints the report of each mpiexec on this host that is in the Slurm job $job, or $mark and why it has given none.
# The name of an mpiexec's socket starts with $prefix. Any further words are options for -status.
#
# Each mpiexec's own program does the asking, so the host needs no Muster at any known path, nor our architecture.
job=$1 mark=$2 prefix=$3
shift 3

sockets=$(awk -v prefix="$prefix" 'index($8, prefix) == 1 { print "socket:[" $7 "]" }' /proc/net/unix) || exit
[ -n "$sockets" ] || exit 0

is_mpiexec_of_job() {
	[ -O "$1" ] && ls -l "$1/fd" | grep -qF "$sockets" && tr '\0' '\n' <"$1/environ" | grep -qx "SLURM_JOB_ID=$job"
} 2>/dev/null

for process in /proc/[0-9]*; do
	is_mpiexec_of_job "$process" || continue
	if answer=$("$process/exe" -status "${process#/proc/}" -json "$@" 2>&1); then
		printf '%s\n' "$answer"
	elif is_mpiexec_of_job "$process"; then # One that has ended meanwhile is no failure.
		printf '%s%s\n' "$mark" "${answer#mpiexec: }"
	fi
done
