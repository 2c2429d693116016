in_tmux
two_shells mpiexec
is 0 '#{window_active} #{pane_dead}' '1 1'
has 0 'rank 0 on'

# Keys that a rank is slow to read all arrive, in order.
seq 30000 >pasted
begin mpiexec -panes 0 sh -c 'stty raw -echo; echo up; until [ -e go ]; do sleep .02; done; head -c $(wc -c <pasted) >got'
shows 0 up
tmux load-buffer pasted \; paste-buffer -r -t "$(pane 0)"
touch go
ends 0
cmp pasted got

# What is kept for a rank that reads nothing is bounded.
seq 200000 >pasted
begin mpiexec -panes 0 sh -c 'stty raw -echo; echo up; exec sleep 600'
shows 0 up
tmux load-buffer pasted \; paste-buffer -r -t "$(pane 0)"
eventually grep -q 'dropping input from the pane of rank 0' err
kill -TERM $job
ends 143
