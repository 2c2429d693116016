# What the scripts beside this one check with. $M is mpiexec and $S is pmiserv. Only a wait in vain ends the script.
failures=0

step() { echo "== $*"; rm -f up* go; }
fail() { echo "FAILED: $*"; cat out err 2>/dev/null; failures=$((failures + 1)); }
finish() { [ $failures = 0 ] && echo all passed; }

# ends STATUS COMMAND... leaves the output in the files out and err.
ends() {
	timeout 60 "${@:2}" >out 2>err </dev/null
	local status=$?
	[ $status = "$1" ] || fail "status $status, not $1, from ${*:2}"
}

# begin COMMAND... is ends in two halves, with reaped STATUS. In between, $job is its pid.
begin() { "$@" >out 2>err </dev/null & job=$!; }
reaped() {
	wait $job 2>/dev/null
	local status=$?
	[ $status = "$1" ] || fail "status $status, not $1"
}

# prints LINE... wants these on stdout, in any order, and nothing on stderr.
prints() { [ "$(sort out)" = "$(printf '%s\n' "$@" | sort)" ] && [ ! -s err ] || fail "wanted only: $*"; }

# says PATTERN wants one line on stderr.
says() { [ "$(wc -l <err)" = 1 ] && grep -Eq -- "$1" err || fail "wanted one line with: $1"; }

eventually() {
	local deadline=$((SECONDS + ${patience:-30})) tries=0
	until "$@"; do
		[ $SECONDS -lt $deadline ] || { fail "never came true: $*"; exit 1; }
		if ((++tries < 10)); then sleep .02; else sleep .15; fi # Each try takes CPU time from what it waits for.
	done
}
appear() { for file; do eventually test -s "$file"; done; }

# The cluster has process ids of its own, so this sees no others.
none_left() { ! ps -e -o stat=,args= | grep -v '^Z' | grep -Eq 'sleep 60[0]|--muster-agen[t]|muster-keepe[r]'; }

where='echo $PMI_RANK $(hostname)'
# A sleeper's file holds the pid of its agent, which is its keeper's parent.
sleeper='setsid sleep 600 & echo $(ps -o ppid= -p $PPID) >up$PMI_RANK; sleep 600; true'
