# Outside tmux, mpiexec opens one on its terminal, with a last pane for its own output.
waiter="sh -c 'echo up \$PMI_RANK; read -r line; echo got \$line; exit 3'"
on_terminal "mpiexec -panes 1 -n 2 -summary $waiter"
terminal_shows 'rank 1 \(.*, pid'
shows 1 'stdin is empty for rank 0'
shows 1 '^up 0'
terminal send-keys hello Enter
terminal_shows '^got hello'
terminal_shows 'the job has ended with status 3; to close the panes, press C-b and then &'
[[ ! -e status ]]
terminal send-keys C-b '&'
terminal_shows 'kill-window'
terminal send-keys y
returns 3
terminal_has 'mpiexec: wall time'
nothing_left

# The job runs on when the user detaches. Ctrl-C in mpiexec's pane stops it.
on_terminal "mpiexec -panes all -n 2 $waiter"
terminal_shows 'up 1'
terminal send-keys C-b d
terminal_shows 'to see the panes, run on .*: tmux attach -t mpiexec-'
press 2 C-c
returns 130
terminal_has 'got SIGINT'
tmux kill-session

# A job that is cut short, or whose mpiexec is killed, gives the terminal back by itself.
for signal in TERM KILL; do
	on_terminal "mpiexec -report-pid pid -panes all -n 2 $waiter"
	terminal_shows 'up 1'
	kill -$signal "$(<pid)"
	returns $((128 + $(kill -l $signal)))
	no_client() { [[ -z $(tmux list-clients) ]]; }
	eventually no_client
	nothing_left
	has 1 'up 1'
	tmux kill-session
done

on_terminal "mpiexec -panes 1 -interactive -n 2 true"
returns 2
terminal_has 'cannot share this terminal'
no_window

# With no terminal the session waits unseen. A TMUX that leads to no server counts for nothing.
begin TMUX=$PWD/elsewhere,1,0 mpiexec -panes 0 head -n 1
eventually grep -q 'tmux attach -t' err
tmux has-session -t "$(sed 's/.* //' err)"
enter 0 hello
ends 0
tmux kill-server

# A pool ends the server that a job has started, so that is not the one that the user's later sessions join.
begin mpiexec -pool mpiexec -panes 0 head -n 1
eventually grep -q 'tmux -L .* attach' err
tmux new-session -d -s later cat
tmux -L "$(sed 's/.* -L //; s/ .*//' err)" send-keys Enter
ends 0
tmux has-session -t later
