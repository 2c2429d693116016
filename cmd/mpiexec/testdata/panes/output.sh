in_tmux

# Both streams of a rank go to its pane, without a label, and the other ranks' go where they did. A file gets a copy.
exits 0 mpiexec -panes 1,3 -n 4 -l sh -c 'echo out $PMI_RANK; echo err $PMI_RANK >&2'
[[ $(sort out) == $'[0] out 0\n[2] out 2' && $(sort err) == $'[0] err 0\n[2] err 2' ]]
[[ $(tmux capture-pane -p -t "$(pane 0)") == $'out 1\nerr 1' && $(tmux capture-pane -p -t "$(pane 1)") == $'out 3\nerr 3' ]]
exits 0 mpiexec -panes 1 -n 2 -l -tee -outfile-pattern %r.log sh -c 'echo out $PMI_RANK'
has 0 '^out 1'
[[ $(<1.log) == $'[1] out 1\r' && $(<0.log) == '[0] out 0' && $(<out) == '[0] out 0' ]]
exits 0 mpiexec -panes 1 -n 2 -output-from 0 -genv TERM mine printenv TERM
has 0 '^mine'

# Stdin stays with a rank that has no pane, and otherwise with the caller.
exits 0 mpiexec -panes 1 head -n 1 : true <<<piped
[[ $(<out) == piped ]]
{ exits 0 mpiexec -panes 0 test -t 0 && read -r rest; } <<<unread
[[ $rest == unread ]]

# The last line of a flood is there when mpiexec has ended.
exits 0 mpiexec -panes all -n 2 seq 300000
has 0 '^300000'
has 1 '^300000'

# A spawned rank 0 does not get the pane of the first.
begin mpiexec -panes all rank -e init 'spawn 1 echo child' '< rc=0' 'await over' finalize
eventually grep -qs child out
echo >over
ends 0
lacks 0 child
