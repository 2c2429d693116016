in_tmux
two_shells mpiexec -hosts node1,node2
has 1 'rank 1 on node2'
two_shells mpiexec -pool -hosts node1,node2 mpiexec
has 1 'rank 1 on node2'

begin mpiexec -hosts node1,node2 -fanout 1 -panes 1 sh -c 'echo up; sleep 600'
shows 0 up
titled 0 'rank 1 \(node2, pid [0-9]+\)'
kill -KILL $job
ends 137
nothing_left
has 0 up
