package main

import (
	"syscall"
	"testing"
)

func TestJobsShareAServerButNotTheirKeys(t *testing.T) {
	s := newScene(t)
	s.env = append(s.env, "MUSTER_SECRET_FILE=right")
	s.serve("")
	for range 2 { // the names are free again
		s.run("for j in a b; do for r in 0 1; do TAG=$j pmiserv join -job $j -n 2 -rank $r -- rank hello || echo failed & done; done; wait").
			gives("0a of 2 after 1a, 2 here", "1a of 2 after 0a, 2 here", "0b of 2 after 1b, 2 here", "1b of 2 after 0b, 2 here")
	}
	s.awaitStatus("0 jobs, 1 connection, 0 bytes")
}

func TestJoinRunsMPI(t *testing.T) {
	s := newScene(t)
	probe := s.probe()
	s.serve("")
	s.run("pmiserv join -job j -n 3 -ppn 2 "+probe+" & pmiserv join -job j -n 3 "+probe+" && wait $!").
		gives("rank 0 of 3: sum 3, 3 on its node", "rank 1 of 3: sum 3, 3 on its node", "rank 2 of 3: sum 3, 3 on its node")
}

func TestJoinWaitsForWhatHoldsItsRanksOutput(t *testing.T) {
	s := newScene(t)
	s.serve("")
	late := s.start(`pmiserv join -job j -n 1 sh -c '{ until [ -e go ]; do sleep .01; done; echo late; } &'`).says("still held by .*-linger")
	s.write("go", "")
	late.gives("late")
	s.run(`pmiserv join -job k -n 1 -linger 50ms sh -c 'sleep 600 &'`).ends(0).says("stopped 1 process")
}

func TestAJoinThatEndsWellLeavesSharedMemoryToTheOthers(t *testing.T) {
	s := newScene(t)
	s.serve("")
	last := s.start("pmiserv join -job j -n 2 rank share=memory barrier await=go exit=3")
	s.run("pmiserv join -job j -n 2 rank barrier").ends(0)
	s.run("test -e memory").ends(0)
	s.write("go", "")
	last.ends(3)
	s.run("test -e memory").ends(1)
}

func TestWhereTheRankComesFrom(t *testing.T) {
	s := newScene(t)
	s.serve("")
	const join, show = " pmiserv join -job j -n 8 ", ` sh -c 'echo $PMI_RANK $MPI_LOCALRANKID/$MPI_LOCALNRANKS'`
	s.run("JOB_COMPLETION_INDEX=1 NOMAD_ALLOC_INDEX=0" + join + show).gives("1 0/1")
	s.run("NOMAD_ALLOC_INDEX=1 SLURM_PROCID=0"+join+"-ppn 2"+show).gives("2 0/2", "3 1/2")
	s.run("SLURM_PROCID=2"+join+"-ppn 3"+show).gives("6 0/2", "7 1/2")
	s.run("SLURM_PROCID=0" + join + "-rank 4" + show).gives("4 0/1")
	s.run(join + show).gives("0 0/1")
	s.run(join + show).gives("5 0/1")
	s.awaitStatus("0 jobs")
}

func TestOnlyRanksThatCanShareMemoryFormANode(t *testing.T) {
	for name, apart := range map[string]string{
		"IPC": "unshare -i", "pid": "unshare -pf --mount-proc", "shm": `unshare -m sh -c 'mount -t tmpfs shm /dev/shm && exec "$@"' -`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.ownNetwork()
			if s.run(apart+" true").wait() != 0 {
				t.Skip("may not make that namespace")
			}
			s.serve("")
			const join = " pmiserv join -job j -n 3 -rank "
			s.run(join+"0 rank hello & "+join+"2 rank hello & "+apart+join+"1 rank hello; wait").
				gives("0 of 3 after 2, 2 here", "1 of 3 after 0, 1 here", "2 of 3 after 1, 2 here")
		})
	}
}

func TestARefusedJoinHarmsNothing(t *testing.T) {
	s := newScene(t)
	s.serve("")
	first := s.start("pmiserv join -job j -n 2 -rank 0 rank spawn hello")
	first.prints(`^spawn [^<]`)
	s.run("pmiserv join -job j -n 2 -rank 0 echo ran").ends(125).says("rank 0 is already claimed").prints(`\A\z`)
	s.run("pmiserv join -job j -n 3 -rank 1 echo ran").ends(125).says("size is 2, not 3").prints(`\A\z`)
	s.run("pmiserv join -job j -n 2 rank hello").ends(0)
	first.ends(0)
}

func TestJoinReadsCrowdedAsMpiexecDoes(t *testing.T) {
	s := newScene(t)
	s.serve("")
	for _, command := range []string{"mpiexec -n 1", "pmiserv join -job j -n 1"} {
		s.run("MUSTER_CROWDED=yes " + command + " echo ran").ends(2).says("MUSTER_CROWDED=yes: not one of 0, 1").prints(`\A\z`)
		s.run("MUSTER_CROWDED=1 " + command + " printenv I_MPI_WAIT_MODE").gives("1")
		s.run("MUSTER_CROWDED=1 MUSTER_TUNE=0 " + command + " sh -c 'echo ${I_MPI_WAIT_MODE-unset}'").gives("unset")
	}
}

func TestJoinStandsForItsProgram(t *testing.T) {
	s := newScene(t)
	s.serve("")
	const join = "pmiserv join -job j -n 1 "
	s.run("echo in | " + join + "sh -c 'cat; echo err >&2; exit 3'").ends(3).says("^err$").prints(`\Ain\n\z`)
	s.run(join + "./absent").ends(127).says("absent")
	s.run(join + "-timeout 1s rank hang").ends(124)
	for _, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM} {
		node := s.start(join + "rank catch")
		node.prints("ready")
		node.signal(signal).gives("ready", signal.String())
	}
}

func TestAFailureStopsTheOtherJoins(t *testing.T) {
	for name, c := range map[string]struct {
		fail   func(s *scene, server, node *process)
		status int
		cause  string
	}{
		"rank":   {func(s *scene, _, _ *process) { s.write("go", "") }, 5, "rank 1"},
		"join":   {func(_ *scene, _, node *process) { node.signal(syscall.SIGKILL) }, 125, "lost the pmiserv join"},
		"server": {func(_ *scene, server, _ *process) { server.signal(syscall.SIGTERM).ends(0) }, 125, "lost the server"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			server := s.serve("")
			bystander := s.start("pmiserv join -job j -n 2 -rank 0 rank catch hang")
			node := s.start("pmiserv join -job j -n 2 -rank 1 rank say=in await=go exit=5")
			bystander.prints("ready")
			node.prints("in")
			c.fail(s, server, node)
			bystander.ends(c.status).says(c.cause).prints("terminated")
		})
	}
}

func TestIndexZeroServesUntilTheJobHasEnded(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	s.run("ip addr add 192.0.2.1/32 dev lo").ends(0)
	s.env = append(s.env, "MUSTER_SECRET_FILE=right", "MUSTER_SERVER=192.0.2.1:7000")
	const join = " pmiserv join -serve -job j -n 2 rank hello"
	late := s.start("JOB_COMPLETION_INDEX=1" + join + " await=go").says("waiting for the server")
	host := s.start("JOB_COMPLETION_INDEX=0" + join)
	host.prints("here")
	s.awaitStatus("rank 0 .*exited")
	s.write("go", "")
	late.gives("1 of 2 after 0, 2 here")
	host.gives("0 of 2 after 1, 2 here")
}

func TestIndexZeroDoesNotServeForEver(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	const join = "pmiserv join -serve -job j -n 2 -rank 0 "
	s.run(join + "-timeout 1s true").ends(124)

	host := s.start(join + "true")
	s.awaitStatus("rank 0 .*exited")
	s.awaitStatus("1 connection")
	host.signal(syscall.SIGTERM).ends(143)

	host = s.start(join + "rank say=in hang")
	host.prints("in")
	host.signal(syscall.SIGTERM).ends(143)
}
