in_tmux
begin mpiexec -panes all -n 2 gdb -q -nx -iex 'set debuginfod enabled off' -ex 'break main' -ex run --args "$PROBE" deadlock
for rank in 0 1; do
	shows $rank 'Breakpoint 1, '
	enter $rank 'call (char *)getenv("PMI_RANK")'
	shows $rank "\\\$1 = .* \"$rank\""
	enter $rank 'tbreak MPI_Comm_rank'
	enter $rank continue
done
# Both get through MPI_Init. Then Ctrl-C stops the program of one alone.
for rank in 0 1; do
	shows $rank 'Temporary breakpoint 2, '
	enter $rank 'python gdb.events.cont.connect(lambda _: print("go" + "ing"))'
	enter $rank continue
	shows $rank '^going'
done
interrupted() { press 1 C-c && sleep .2 && has 1 'received signal SIGINT'; } # gdb may not have given up the terminal yet.
eventually interrupted
lacks 0 SIGINT
kill -TERM $job
ends 143
nothing_left

printf 'import os\nrank = int(os.environ["PMI_RANK"])\nbreakpoint()\nprint("done", rank)\n' >app.py
begin mpiexec -panes all -n 2 python3 app.py
for rank in 0 1; do
	shows $rank '\(Pdb\)'
	enter $rank 'p rank + 40'
	shows $rank "^4$rank"
	enter $rank continue
	shows $rank "^done $rank"
done
ends 0
