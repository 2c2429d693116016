in_tmux
waiter='echo up $MUSTER_RESTART_COUNT; read -r line; eval "$line"'

# A failure is told in the panes, and they stay.
begin mpiexec -panes all -n 2 sh -c "$waiter"
titled 0 'rank 0 \(.+, pid [0-9]+\)'
shows 0 'up 0'
enter 1 'kill -SEGV $$'
ends 139
has 0 '^mpiexec: rank 1 .* was killed by SIGSEGV'
titled 0 'rank 0 was killed by SIGTERM'
nothing_left

# On a busy machine, a short time may pass before the pane is open.
times_out() { exits 124 mpiexec -panes 0 -timeout $1 sleep 600 && has 0 "the timeout of $1 has passed"; }
times_out 1s || times_out 15s

begin mpiexec -panes all -n 2 sh -c "setsid sleep 600 & $waiter"
shows 1 'up 0'
! none_runs || fail "the job's processes are not seen"
kill -KILL $job
ends 137
nothing_left
eventually is 1 '#{pane_dead}' 1
has 1 'up 0'

# Closing the pane of a rank that runs stops the job for good. That of a rank that has ended is free to go.
begin mpiexec -panes all -n 3 -max-restarts 1 sh -c "$waiter"
shows 2 'up 0'
enter 2 'exit 0'
titled 2 'rank 2 exited with status 0'
tmux kill-pane -t "$(pane 2)"
enter 0 'echo still\ here; read -r _'
shows 0 '^still here'
tmux kill-pane -t "$(pane 1)"
ends 129
says 'mpiexec: the pane of rank 1 was closed, which stops the job'
nothing_left

# A rank keeps its pane, with its latest size, when it or the job starts again.
for restart in job rank; do
	begin mpiexec -panes all -n 2 -max-restarts 1 -restart $restart sh -c "stty size; $waiter"
	shows 1 'up 0'
	tmux resize-pane -t "$(pane 1)" -y 17
	enter 1 'until [ "$(stty size)" = "17 160" ]; do sleep .02; done; exit 1'
	shows 1 'up 1'
	has 1 '^17 160'
	enter 1 'exit 0'
	enter 0 'exit 0'
	ends 0
done
