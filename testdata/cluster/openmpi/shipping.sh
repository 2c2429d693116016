# In its own view of the folder, node1 has mpiexec and no helper.
mkdir bin
cp "$(command -v mpiexec)" "$(command -v muster-pmix)" bin
ssh node1 "mount -t tmpfs bin $PWD/bin && cp $(command -v mpiexec) $PWD/bin"

exits 0 bin/mpiexec -hosts head,node1 "$PROBE"
prints 'rank 0 of 2: sum 1, 1 on its node' 'rank 1 of 2: sum 1, 1 on its node'

exits 125 bin/mpiexec -no-ship -hosts node1 "$PROBE"
says 'mpiexec: on node1, .*needs PMIx.*muster-pmix is missing.*'

echo 'for another machine' >bin/muster-pmix
exits 125 bin/mpiexec -hosts node1 "$PROBE"
says 'mpiexec: on node1, the PMIx helper muster-pmix that mpiexec has sent cannot run: exec format error; .*'

# The host's own helper goes before ours.
ssh node1 "cp $(command -v muster-pmix) $PWD/bin"
exits 0 bin/mpiexec -hosts node1 "$PROBE"
prints 'rank 0 of 1: sum 0, 1 on its node'
nothing_left
