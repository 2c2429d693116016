# What the scripts here share. Each runs in an empty folder, with tmux servers of its own, and ends at the first failure.
# $PROBE is testdata/mpi/probe.c.
set -eEu
unset TMUX TMUX_PANE
export TMUX_TMPDIR=$PWD HOME=$PWD SHELL=/bin/bash TERM=xterm LC_ALL=C.UTF-8
trap 'fail "this failed: $BASH_COMMAND"' ERR
trap 'tmux kill-server 2>/dev/null || :; terminal kill-server 2>/dev/null || :' EXIT

fail() {
	trap - ERR
	set +e
	echo "line ${BASH_LINENO[-2]}: $*"
	tail -n 20 status out err
	for pane in $(tmux list-panes -a -F '#D'); do
		tmux display-message -p -t "$pane" '== #D #{pane_width}x#{pane_height} #{pane_title}'
		tmux capture-pane -p -t "$pane" | grep .
	done
	terminal capture-pane -p | grep .
	exit 1
} 2>/dev/null

eventually() {
	local deadline=$((SECONDS + 40))
	until "$@"; do
		((SECONDS < deadline)) || fail "never true: $*"
		sleep .03
	done
}

# in_tmux [COLUMNS LINES] starts a server, and has the commands that follow run in its session.
in_tmux() {
	tmux new-session -d -x "${1-160}" -y "${2-50}" cat
	TMUX=$(tmux display-message -p '#{socket_path},#{pid},0')
	export TMUX TMUX_PANE=%0
}

# begin COMMAND... starts it in the background as $job, and `ends STATUS` waits for it. Its streams are in out and err.
begin() {
	tmux kill-window -t :mpiexec 2>/dev/null || :
	env --default-signal=INT "$@" >out 2>err <&0 &
	job=$!
}

ends() {
	local got=0
	wait "$job" 2>/dev/null || got=$?
	[[ $got == "$1" ]] || fail "status $got, want $1"
}

exits() {
	begin "${@:2}"
	ends "$1"
}

# says PATTERN matches all of err.
says() { [[ $(<err) =~ ^$1$ ]] || fail "want on stderr: $1"; }

# These take the number of a pane in the job's window.
pane() { echo ":mpiexec.$1"; }
press() { tmux send-keys -t "$(pane "$1")" "${@:2}"; }
enter() { press "$1" -l "$2" && press "$1" Enter; }
has() { tmux capture-pane -p -J -t "$(pane "$1")" 2>/dev/null | grep -Eq -- "$2"; }
shows() { eventually has "$@"; }
lacks() { ! has "$@" || fail "pane $1 has $2"; }
format() { tmux list-panes -t :mpiexec -f "#{==:#P,$1}" -F "$2" 2>/dev/null; }
is() { [[ $(format "$1" "$2") =~ ^$3$ ]]; }
titled() { eventually is "$1" '#{pane_title}' "$2"; }

no_window() { ! tmux list-windows -a -F '#W' 2>/dev/null | grep -qx mpiexec || fail "the window is still there"; }

# Other tests run meanwhile, so this test's processes are told by their folder.
none_runs() {
	local pid
	for pid in $(for name in mpiexec 'muster-.*' sleep gdb ssh srun; do pgrep -x -r R,S,D,T "$name" || :; done); do
		[[ $(readlink "/proc/$pid/cwd") != "$PWD" ]] || return 1
	done
}
nothing_left() { eventually none_runs; }

# terminal is a second server, which only stands in for the user's terminal.
terminal() { tmux -L terminal "$@"; }

# on_terminal COMMAND runs a line of the shell there, in 120x40 and outside any tmux. `returns STATUS` waits for it.
on_terminal() {
	rm -f status
	terminal kill-session -t user 2>/dev/null || :
	terminal start-server \; set-option -s exit-empty off \; \
		new-session -d -s user -x 120 -y 40 "unset TMUX TMUX_PANE; trap : INT; $1; echo \$? >status; exec cat"
}
returns() {
	eventually test -s status
	[[ $(<status) == "$1" ]] || fail "want status $1"
}
terminal_has() { terminal capture-pane -p -J | grep -Eq -- "$1"; }
terminal_shows() { eventually terminal_has "$1"; }

# two_shells OPTION... has two ranks that are shells, and checks that each has a whole terminal to itself.
two_shells() {
	begin "$@" -panes all -n 2 env 'PS1=ready> ' bash --norc -i
	for rank in 0 1; do
		shows $rank 'ready>'
		enter $rank 'echo "rank $PMI_RANK on $HOSTNAME: $TERM $(stty size)" >/dev/tty; sh -c "echo sleep\ing; exec sleep 600"'
		shows $rank "^rank $rank on [^ ]+: $(tmux show-options -gv default-terminal) $(format $rank '#{pane_height} #{pane_width}')"
		shows $rank '^sleeping'
	done
	lacks 0 'rank 1'

	press 1 C-c
	enter 1 'echo status $?'
	shows 1 '^status 130'
	lacks 0 '\^C'
	press 0 C-z
	shows 0 'Stopped'

	enter 1 "sh -c 'trap \"stty size\" WINCH; echo trap\\ped; while :; do sleep .02; done'"
	shows 1 '^trapped'
	tmux resize-pane -t "$(pane 1)" -y 17
	shows 1 '^17 160'
	press 1 C-c

	enter 0 'kill -9 %1; exec sh -c "exit 3"'
	titled 0 'rank 0 exited with status 3'
	enter 1 'exit 0'
	ends 3
	nothing_left
}
