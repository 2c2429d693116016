# What the scripts about batch jobs share, beside checks.sh.

# submit OPTIONS runs its stdin as a batch script, and sets $id. The script's output is in out and err, and its status in ended.
submit() {
	rm -f out err ended up* got* saved*
	{ echo '#!/bin/bash'; cat; echo 'echo $? >ended'; } >script
	id=$(sbatch --parsable -J named -o out -e err $1 script)
}
no_jobs() { [ -z "$(squeue -h)" ]; }
# batch OPTIONS submits, and waits for the job's end.
batch() { submit "$1"; appear ended; }
status_is() { appear ended; [ "$(cat ended)" = "$1" ] || fail "status $(cat ended), not $1"; }
appear_all() { for rank in $(seq 0 $(($2 - 1))); do appear $1$rank; done; }
