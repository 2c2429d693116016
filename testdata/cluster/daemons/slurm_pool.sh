. "$(dirname "${BASH_SOURCE[0]}")/batch.bash"

step "the jobs of a batch script share one step, and a signal reaches each rank once"
cat >catcher <<'END'
trap 'echo USR1 >>got$1' USR1
echo $(hostname) $SLURM_STEP_ID $SLURM_STEP_NODELIST >up$1
until [ -e go ]; do sleep .05 & wait; done
END
cat >sweep <<'END'
$M -n 4 true
for i in 0 1; do $M -n 2 sh -c '[ $PMI_RANK = 1 ] || exec bash catcher $0' $i & done
wait
END
submit '-N2 -n4' <<<'$M -pool bash sweep'
appear_all up 2
[ "$(sort up0 up1 | xargs)" = "node1 0 node1 node2 0 node2" ] || fail "the ranks saw: $(cat up0 up1)"
scancel --signal=USR1 $id
appear_all got 2
touch go
status_is 0
[ "$(cat got0 got1 | xargs)" = "USR1 USR1" ] || fail "the ranks got: $(cat got0 got1)"
prints

step "scancel leaves the ranks of each job their time to save"
cat >sweep <<'END'
for i in 0 1; do
	$M -n 2 -checkpoint-signal USR2 sh -c 'trap "" TERM; trap "sleep .3; echo >saved$0; exit" USR2; echo >up$0; while :; do sleep .05 & wait; done' $i &
done
wait
END
begin salloc -Q -N2 -n4 $M -pool bash sweep
appear_all up 2
scancel $(squeue -h -o %i)
appear_all saved 2
wait $job
eventually none_left
