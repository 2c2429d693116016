#!/bin/bash
# enclose.sh SCRIPT
# Runs SCRIPT as process 1 of new namespaces that have no route out, in a cgroup of their own. It needs root.
#
# Once SCRIPT has made /run/enclosure-is-up, this prints the pid to give to `nsenter -a -t`. All of it ends when stdin does,
# or when this script is killed. Status 77 means that the machine does not allow it, and stderr says why.
set -eu
export PATH=$PATH:/usr/sbin:/sbin
refuse() { echo "$*" >&2; exit 77; }

group=$(findmnt -nfo TARGET -t cgroup2) || refuse "cgroup2 is not mounted"
group=$(mktemp -d "$group$(sed -n 's/^0:://p' /proc/self/cgroup)/muster-test.XXXXXX") || refuse "no cgroup can be made"

# Cgroups outlive a namespace. The janitor removes ours when descriptor 9 closes, however this script ends.
remove='cat; for _ in $(seq 300); do find "$0" -depth -type d -delete && break; sleep 0.1; done'
exec 9> >(exec setsid sh -c "$remove" "$group" &>/dev/null)
janitor=$!
trap 'exec 9>&-; wait $janitor' EXIT

# Our death kills unshare, whose death kills process 1, and with it all the rest.
setpriv --pdeathsig KILL sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group" \
	unshare --net --mount --uts --ipc --pid --cgroup --fork --kill-child --mount-proc \
	env --default-signal=INT,QUIT bash "$1" </dev/null >&2 9>&- &
outer=$!
trap 'kill -KILL $outer 2>/dev/null || :; wait $outer 2>/dev/null || :; exec 9>&-; wait $janitor' EXIT

until init=$(pgrep -P $outer) && [[ -e /proc/$init/root/run/enclosure-is-up ]]; do
	kill -0 $outer 2>/dev/null || refuse "${1##*/} could not set up"
	((SECONDS < 150)) || refuse "${1##*/} did not come up"
	sleep 0.1
done
echo "$init"
cat >/dev/null 9>&-
