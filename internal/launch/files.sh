# For bootstrap.sh and slurm.sh, on a host that has other users. $owner is the owner of mpiexec.
is_ours() { [ -n "$(find "$@" -prune \( -user 0 -o -user "$owner" -o -user "$(id -u)" \) 2>/dev/null)" ]; }

# Anyone can make a link or a folder in a sticky folder such as /tmp, and change later where it leads.
is_trusted() {
	[ -O "$1" ] || is_ours -L "$1" || return
	entry=$1
	while [ -n "$entry" ]; do
		[ ! -k "${entry%/*}/" ] || is_ours "$entry" || return
		entry=${entry%/*}
	done
}

is_private() {
	[ -d "$1" ] && [ ! -h "$1" ] && [ -O "$1" ] || return
	case $(ls -ld "$1") in drwx--[-S]---*) return 0 ;; esac
	return 1
}

can_run() { echo '#!/bin/sh' >"$1" && chmod 700 "$1" && "$1" 2>/dev/null; }

# Folders on the host's own disks come first.
in_each_folder() {
	for folder in "${TMPDIR:-/tmp}" /tmp /var/tmp "${XDG_CACHE_HOME:-$HOME/.cache}" /dev/shm "$XDG_RUNTIME_DIR"; do
		case "$troubles" in *" $folder "*) continue ;; esac
		case $folder in /*) "$1" "$folder" ;; esac
	done
}

pass_over() { troubles="$troubles${troubles:+,} $1 $2"; }
troubles=
