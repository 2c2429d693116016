# `bash pool.sh FUNCTION ARG...` runs on the head of node1 and node2, with mpiexec on PATH. Each function prints numbers.
set -eu

now() { echo "${EPOCHREALTIME/[.,]/}000"; }

repeat() { for _ in $(seq "$1"); do "${@:2}" || return; done; }

# These run that many jobs in a row, with a rank on each host. Each starts and ends whatever daemons it needs.
by_pool() { mpiexec -pool -hosts node1,node2 bash "$0" repeat "$1" mpiexec -n 2 true; }
by_logins() { repeat "$1" mpiexec -hosts node1,node2 true; }
by_pool_under_slurm() { salloc -Q -N2 -n2 mpiexec -pool bash "$0" repeat "$1" mpiexec -n 2 true; }
by_srun() { salloc -Q -N2 -n2 bash "$0" repeat "$1" srun --exact -N2 -n2 true; }
by_prun() (
	export PATH=$PRRTE/bin:$PATH PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1
	rm -f ready
	prte --prefix "$PRRTE" --host node1,node2 --report-uri uri >ready 2>&1 &
	until grep -qs 'DVM ready' ready; do
		kill -0 $! || { cat ready >&2; exit 1; }
		sleep .01
	done
	timeout 60 bash "$0" repeat "$1" prun --dvm-uri file:uri -n 2 true # On a busy machine prun may hang.
	local status=$?
	timeout 10 pterm --dvm-uri file:uri 2>&1 || kill -9 $!
	wait
	exit $status
)

# in_turns TURNS JOBS WAY... prints the nanoseconds of each run, or 0 for one that fails.
in_turns() {
	for _ in $(seq "$1"); do
		for way in "${@:3}"; do
			local began=$(now)
			if "$way" "$2" >/dev/null; then echo $(($(now) - began)); else echo 0; fi
		done
	done
}

# The rest are for the command of a pool.
in_pool() { mpiexec -pool -report-pid pool -hosts node1:4,node2:4 bash "$0" "$@"; }

# sweep JOBS SECONDS prints the nanoseconds that they take.
sweep() {
	local began=$(now)
	seq "$1" | xargs -P8 -I{} mpiexec -n 2 sleep "$2"
	echo $(($(now) - began))
}

agents() { pgrep -f -- '^[^ ]*mpiexec[^ ]* --muster-agent'; }

# kilobytes FIELD PID... adds up a field of smaps_rollup.
kilobytes() { for pid in "${@:2}"; do cat "/proc/$pid/smaps_rollup"; done | awk -v field="$1:" '$1 == field { sum += $2 } END { print sum }'; }

# endure JOBS... prints the kilobytes of the pool and of its agents after each further number of jobs.
endure() {
	for jobs; do
		seq "$jobs" | xargs -P4 -I{} mpiexec -n 2 -ppn 1 true
		kilobytes Rss "$(<pool)"
		kilobytes Rss $(agents)
	done
}

cpu() { for pid; do cat "/proc/$pid"/task/*/schedstat; done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'; }
has_jobs() { [[ $(mpiexec -status "$(<pool)" -json | grep -o "\"state\":\"$2\"" | wc -l) == "$1" ]]; }

# crowd JOBS SECONDS has so many wait. It prints the nanoseconds of CPU that they use in that time, the pool's own, and their kilobytes.
crowd() {
	mpiexec -n 8 sleep 3600 2>/dev/null &
	local holder=$! waiting=()
	until has_jobs 1 running; do sleep .05; done
	for _ in $(seq "$1"); do
		mpiexec true &
		waiting+=($!)
	done
	until has_jobs "$1" waiting; do sleep .05; done
	sleep "$2"
	local theirs=$(cpu "${waiting[@]}") own=$(cpu "$(<pool)")
	sleep "$2"
	echo $(($(cpu "${waiting[@]}") - theirs)) $(($(cpu "$(<pool)") - own))
	kilobytes Pss "${waiting[@]}"
	kill "${waiting[@]}" $holder
	wait
}

"$@"
