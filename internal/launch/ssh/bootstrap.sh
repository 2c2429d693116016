# Finds or receives Muster on a host, and runs it as the agent. See bootstrap.go, which sets the variables and adds files.sh.
#
# The shell reads this from stdin, and may read ahead. So it is all one command, and the other end sends nothing more
# unless it is asked to.
{
	say() { printf '\n%s %s\n' "$mark" "$*"; }

	fail() {
		say fail "$@"
		exit 1
	}

	# A value above the hard limit becomes that limit.
	set_limit() { [ -z "$2" ] || ulimit -S "$1" "$2" || ulimit -S "$1" "$(ulimit -H "$1")"; }

	# The agent starts as mpiexec did. It raises its own limit on open files, and its ranks get this one back.
	take_limits() {
		[ -z "$callers_umask" ] || umask "$callers_umask"
		set_limit -s "$callers_stack"
		set_limit -c "$callers_core"
		set_limit -n "$callers_files"
	} 2>/dev/null

	# The shell stays to tell of the agent's end. It outlasts a signal to all, since the link would end with it.
	run_agent() {
		trap : HUP INT TERM USR1 USR2
		say ready
		(
			take_limits
			exec "$1" "$flag" "$framed" "$mark"
		)
		status=$?
		say ended "$status"
		exit "$status"
	}

	# Leaves the agent the variables that a scheduler would have set, had it made this login. See spec.GrantedGPUs.
	keep_to_gpus() {
		set -f
		IFS='
'
		for setting in $gpus_inherited; do
			eval "[ -n \"\${${setting%%=*}+set}\" ]" || export "$setting"
		done
		unset IFS
		set +f
		[ -z "$gpus_given" ] || export "$gpus_given"
		[ -f "$gpus_file" ] && [ -r "$gpus_file" ] || return
		[ -z "$CUDA_VISIBLE_DEVICES" ] || CUDA_VISIBLE_DEVICES= # The file names none if the job has none here.
		while read -r setting || [ -n "$setting" ]; do
			case $setting in CUDA_VISIBLE_DEVICES=* | CUDA_DEVICE_ORDER=*) export "$setting" ;; esac
		done <"$gpus_file"
	}

	sum_of() { sha256sum <"$1" | cut -d ' ' -f 1; }

	# A candidate is read before it is ever run: it may be another MPI's mpiexec.
	# The second try is for BusyBox, whose grep may see a line only up to a zero byte.
	holds() {
		[ -f "$1" ] && [ -x "$1" ] || return
		# The shell keeps its own stderr here, on which it says so if it cannot fork.
		LC_ALL=C grep -sqF -e "$2" "$1" || tr '\000' '\n' 2>/dev/null <"$1" | LC_ALL=C grep -qF -e "$2"
	}

	is_this_build() {
		if [ -n "$id" ]; then
			holds "$1" "$id"
		else
			holds "$1" "$greeting" && [ "$(sum_of "$1")" = "$sum" ]
		fi
	}

	runs_here() {
		case $("$1" "$flag" </dev/null 2>/dev/null) in "$greeting"*) return 0 ;; esac
		return 1
	}

	is_any_build() { holds "$1" "$greeting" && runs_here "$1"; }

	try_same_path() { [ -f "$path" ] && is_trusted "$path" && "$1" "$path" && run_agent "$path"; }

	try_search_path() {
		rest=$PATH:
		while [ -n "$rest" ]; do
			folder=${rest%%:*} rest=${rest#*:}
			case $folder in /*) ;; *) continue ;; esac
			for program in mpiexec muster pmiserv; do
				"$1" "$folder/$program" && run_agent "$folder/$program"
			done
		done
	}

	try_any_build() {
		try_same_path is_any_build
		try_search_path is_any_build
	}

	# Sets $own to the user's private folder within $1.
	find_own() {
		for own in "$1/muster-$user" "$1/muster-$user".*; do is_private "$own" && return; done
		return 1
	}

	# Another user can take the usual name first, but not a random one.
	make_own() {
		(umask 077 && mkdir -p "$1/muster-$user")
		find_own "$1" && return
		own=$(mktemp -d "$1/muster-$user.XXXXXXXXXX") || return
		is_private "$own" && return
		rmdir "$own"
		trouble='has no private folder'
		return 1
	} 2>/dev/null

	run_copy() { is_this_build "$own/$name" && run_agent "$own/$name"; }
	try_copy() { find_own "$1" && run_copy; }

	# Keeps the four newest builds, and what other hosts that share the folder may still be receiving.
	prune() (
		cd "$1" || exit
		ls -td muster-* | tail -n +5 | while read -r old; do [ "$old" = "$name" ] || rm -f "$old"; done
		find . -name 'part.*' -mmin +60 -exec rm -f {} +
	)

	abandon() {
		rm -f "$part"
		exit 1
	}

	# Fills the file $1, or says in $trouble why not.
	receive() {
		trouble='does not allow exec'
		can_run "$1" || return
		trouble='did not take the whole file'
		say send
		head -c "$size" | { cat >"$1" || cat >/dev/null; } 2>/dev/null
		say sum "$(sum_of "$1")"
		read -r verdict || abandon
		[ "$verdict" = intact ] || return
		trouble='cannot run it'
		runs_here "$1"
	}

	try_shipping() {
		trouble='cannot be written' part=
		trap abandon HUP PIPE TERM # mpiexec has gone
		if make_own "$1" && part=$(mktemp "$own/part.XXXXXXXXXX" 2>/dev/null); then
			# A link never replaces a copy that another host is running, which over NFS would crash it.
			receive "$part" && { ln "$part" "$own/$name" || is_this_build "$own/$name" || mv -f "$part" "$own/$name"; } 2>/dev/null
			rm -f "$part"
			trap - HUP PIPE TERM
			prune "$own" 2>/dev/null
			run_copy
		fi
		pass_over "$1" "$trouble"
	}

	printf '\n%s\n' "$mark" >&2
	say begun
	keep_to_gpus
	command -v uname >/dev/null || PATH=$PATH:/usr/bin:/bin
	system=$(uname -sm)
	if [ "$system" != "$wanted" ]; then
		try_any_build
		fail "it is $system, this Muster is built for $wanted, and no Muster for it is on its PATH"
	fi
	try_same_path is_this_build
	try_search_path is_this_build
	[ -z "$hybrid" ] || try_search_path is_any_build
	user=$(id -u)
	in_each_folder try_copy
	if [ -n "$no_ship" ]; then
		try_any_build
		fail "Muster is not ${path:+at $path or }on its PATH, and -no-ship forbids sending it"
	fi
	for tool in head sha256sum mktemp; do
		command -v "$tool" >/dev/null || fail "Muster is not installed there, and cannot be sent without $tool"
	done
	in_each_folder try_shipping
	fail "Muster is not installed there, and no folder can take a copy:$troubles"
}
