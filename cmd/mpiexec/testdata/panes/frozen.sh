# A tmux that takes nothing holds up only the ranks in its panes, and a signal still ends the job.
in_tmux
# Rank 0 ignores the signal, so that it writes more than its pane can hold, however late it begins.
write='until [ -e go ]; do sleep .02; done; seq 500000'
begin mpiexec -panes 0 sh -c "trap '' TERM; $write" : sh -c "$write"
eventually is 0 '#{window_active}' 1
server=$(format 0 '#{pid}')
kill -STOP "$server"
trap 'kill -CONT "$server"; tmux kill-server' EXIT
fail() { echo "$*"; tail err; exit 1; } # The usual one would ask tmux.
touch go
eventually grep -qx 500000 out
kill -TERM $job
ends 143
grep -q 'dropped output of rank 0 for the pane of rank 0' err
kill -CONT "$server"
nothing_left
