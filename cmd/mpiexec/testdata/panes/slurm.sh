in_tmux
two_shells salloc -Q -N 2 -n 2 mpiexec
has 1 'rank 1 on node2'
