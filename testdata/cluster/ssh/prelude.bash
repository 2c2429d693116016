# What the scripts here share. They run on the head of node1 to node3, in an empty folder, and end at the first failure.
set -eEu
trap 'fail "a command failed"' ERR
home=/run/cluster/home

fail() {
	echo "line ${BASH_LINENO[-2]}: $*"
	tail -n 20 out err 2>/dev/null
	exit 1
}

# exits STATUS COMMAND... leaves the command's streams in out and err.
exits() {
	local want=$1 got=0
	shift
	"$@" >out 2>err || got=$?
	[[ $got == "$want" ]] || fail "status $got, want $want"
}

# prints LINE... is all of out, in any order.
prints() { [[ $(sort out) == "$(printf '%s\n' "$@" | sort)" ]] || fail "want the lines: $*"; }

# says PATTERN matches all of err.
says() { [[ $(<err) =~ ^$1$ ]] || fail "want on stderr: $1"; }

eventually() {
	local deadline=$((SECONDS + 40)) tries=0
	until "$@"; do
		((SECONDS < deadline)) || fail "never true: $*"
		if ((++tries < 10)); then sleep .02; else sleep .15; fi # Each try takes CPU time from what it waits for.
	done
}

# begin COMMAND... starts it in the background as $job, and `ends STATUS` waits for it.
begin() {
	env --default-signal=INT,QUIT "$@" >out 2>err &
	job=$!
}

ends() {
	local got=0
	wait "$job" 2>/dev/null || got=$?
	[[ $got == "$1" ]] || fail "status $got, want $1"
}

runs() { pgrep -x -r R,S,D,T "$1" >/dev/null; }
gone() { ! runs "$1"; }
nothing_left() { for name in ssh mpiexec 'muster-.*' sleep; do eventually gone "$name"; done; }
parent() { ps -o ppid= -p "$1"; }
