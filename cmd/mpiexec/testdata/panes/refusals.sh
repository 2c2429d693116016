in_tmux 62 23
exits 2 PATH=/nowhere "$(command -v mpiexec)" -panes all /bin/true
says 'mpiexec: -panes: tmux is not on PATH; .*'

exits 127 mpiexec -panes all -n 2 ./missing
no_window

exits 2 mpiexec -panes all -n 13 touch ran
says 'mpiexec: -panes: too many panes: a window of 62 columns and 23 lines fits 12, not 13; .*'
no_window
[[ ! -e ran ]]

# As many as are said to fit have the least size, and each rank starts with that of its pane.
exits 0 mpiexec -panes all -n 12 sh -c 'set $(stty size); echo rank $PMI_RANK $*; [ $1 -ge 4 -a $2 -ge 20 ]'
for rank in {0..11}; do has "$rank" "^rank $rank $(format "$rank" '#{pane_height} #{pane_width}')\$"; done
nothing_left
