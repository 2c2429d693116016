# The manual's batch script, with a limit that is about to pass. Slurm looks at limits every 30 s.
. "$0/batch.bash"

step "the ranks save before the time limit"
sed -n '/^## Saving/,/^```$/p' "$MANUAL" | sed '1,/^```sh/d; /^```/d; s/--time=[0-9:]*/--time=5/' >script
# MPI ranks would spin for all that time. The manual's own test runs the real program.
printf '%s\n' '#!/bin/sh' 'trap ": >$MUSTER_CHECKPOINT_DIR/$PMI_RANK; exit" USR2' 'while :; do sleep 1; done' >heat
chmod +x heat
id=$(PATH=$(dirname $M):$PATH sbatch --parsable -o out -e err script)
patience=90 eventually no_jobs
grep -q 'got SIGTERM; sending SIGUSR2 to 4 ranks' err || fail "the ranks have had no checkpoint signal"
[ "$(ls saved | xargs)" = "0 1 2 3" ] || fail "not every rank has saved"
scontrol show job $id | grep -q 'ExitCode=143:' || fail "the status is not 143"
