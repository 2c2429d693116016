# Slurm's signals, under sbatch and salloc. Whom Slurm itself signals depends on $CLUSTER_PROCTRACK.
. "$0/batch.bash"

# A counter notes each signal, and ends after the one that marks the end of the count, which is later than any echo.
cat >counter <<'END'
#!/bin/bash
trap 'echo USR1 >>got$PMI_RANK' USR1
trap 'echo XCPU >>got$PMI_RANK' XCPU
trap 'echo TERM >>got$PMI_RANK' TERM
trap 'echo USR2 >>got$PMI_RANK; exit' USR2
exec 3<>idle
echo >up$PMI_RANK
until [ -e go ]; do read -t .05 -u 3; done
echo >saved$PMI_RANK
END
chmod +x counter
mkfifo idle
each_got() { [ "$(cat got? | xargs)" = "$(for _ in $(seq $1); do echo $2; done | xargs)" ] || fail "wanted $2, not: $(grep . got?)"; }

# count RANKS SIGNAL OPTIONS has scancel send that signal to the job $id.
count() {
	appear_all up $1
	scancel --signal=$2 $3 $id
	appear_all got $1
	scancel --signal=USR2 $id
	status_is 0
	each_got $1 "$2 USR2"
}

step "scancel --signal reaches every rank once"
submit "-N2 -n3" <<<"$M ./counter"
count 3 USR1
submit "-N1 -n2" <<<"$M ./counter"
count 2 XCPU
submit "-N2 -n2" <<<"trap : USR1; $M ./counter"
count 2 USR1 --full

# allocate OPTIONS COMMAND... is submit for salloc.
allocate() {
	rm -f ended up* got* saved*
	salloc -Q $1 bash -c 'echo $SLURM_JOB_ID >id; "$@" >out 2>err; echo $? >ended' - "${@:2}" </dev/null 2>/dev/null &
	appear up0
	id=$(cat id)
}
allocate "-N2 -n2" $M ./counter
count 2 USR1

# cancel RANKS OPTIONS wants them to have one SIGTERM, and to be there still when mpiexec has acted on it.
cancel() {
	appear_all up $1
	scancel $2 $id
	appear_all got $1
	eventually grep -q 'got SIGTERM' err
	sleep 1 # for a second signal, or a kill, that must not come
	touch go
	status_is 143
	each_got $1 TERM
	[ "$(ls saved* | wc -l)" = $1 ] || fail "not all ranks have saved"
	grep -Eq 'agent|lost|restart' err && fail "more is said than the signal"
	rm go
	eventually no_jobs
}

step "scancel leaves every rank its time, and the job is not tried again"
submit "-N2 -n3" <<<"trap : TERM; $M -max-restarts 1 ./counter"
cancel 3
submit "-N1 -n1" <<<"trap : TERM; $M -max-restarts 1 ./counter"
cancel 1
allocate "-N2 -n2" $M -max-restarts 1 ./counter
cancel 2
submit "-N2 -n2" <<<"$M -max-restarts 1 ./counter"
cancel 2 --signal=TERM

step "scancel of the step ends the ranks of the batch host too"
submit "-N1 -n1" <<<"$M ./counter"
appear up0
scancel $id.0
status_is 137

step "a job outlives a suspension that is longer than -host-timeout"
suspended() {
	appear up0 up1
	scontrol suspend $id
	sleep 4.5 # Slurm stops the processes after 2 s.
	scontrol resume $id
	eventually none_stopped
	touch go
	status_is 0
	rm go
}
none_stopped() { ! ps -e -o stat= | grep -q '^T'; }
submit "-N2 -n2" <<<"$M -host-timeout 2s ./counter"
suspended
allocate "-N2 -n2" $M -host-timeout 2s ./counter
suspended
