# Becomes the agent $0, or makes a private folder $name for a copy and says where. Slurm's own complaint would not name the node.
say() {
	echo "$mark $SLURMD_NODENAME $*"
	exit
}

# Nodes may share the folder, so one that cannot use it must not be the one to make or remove it.
try_folder() {
	(umask 077 && mkdir -p "$1")
	probe=$(mktemp "$1/$name.XXXXXX") || { pass_over "$1" 'cannot be written'; return; }
	can_run "$probe"
	status=$?
	rm -f "$probe"
	[ $status = 0 ] || { pass_over "$1" 'does not allow exec'; return; }
	mkdir -m 700 "$1/$name"
	is_private "$1/$name" && say "$lacks $1/$name"
	pass_over "$1" 'has no private folder'
} 2>/dev/null

if found=$(command -v "$0") && [ -x "$found" ]; then
	case $0 in /*) is_trusted "$0" ;; esac && exec "$found" "$flag" "$callback"
fi
[ -n "$name" ] || say "$0 is not there, and -no-ship forbids sending it"
in_each_folder try_folder
say "Muster is not installed there, and no folder can take a copy:$troubles"
