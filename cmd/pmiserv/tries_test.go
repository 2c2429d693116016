package main

import (
	"syscall"
	"testing"
)

func TestWaitForJobGivesEveryJoinTheVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		last   string // the program of the rank that ends last
		status int
		line   string
	}{
		"success":    {"true", 0, ""},
		"bad status": {"exit 7", 7, "job j: rank 1 .*status 7"},
		"death":      {"kill -KILL $$", 137, "job j: rank 1 .*SIGKILL"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.serve("")
			const join = "pmiserv join -wait-for-job -job j -n 2 -rank "
			last := s.start(join + "1 sh -c 'until [ -e go ]; do sleep .01; done; " + c.last + "'")
			first := s.start(join + "0 true")
			s.awaitStatus("rank 0 .*exited\n.*rank 1 .*running")
			s.awaitStatus("3 connections")
			s.write("go", "")
			first.ends(c.status).says(c.line)
			last.ends(c.status).says(c.line)
		})
	}
}

func TestAJoinThatWaitsForItsJobIsStillPartOfIt(t *testing.T) {
	s := newScene(t)
	s.serve("")
	const join = "pmiserv join -wait-for-job -job j -n 2 -rank "
	last := s.start(join + "1 sleep 600")
	// The line about what was left running shows that this join has nothing more to do.
	first := s.start(join + "0 sh -c 'sleep 600 >/dev/null 2>&1 &'").says("stopped 1 process")
	s.awaitStatus("rank 1 .*running")
	first.signal(syscall.SIGTERM).ends(143).says("got SIGTERM while waiting")
	last.ends(125).says("lost the pmiserv join on .*, which was waiting for the job to end")
}

func TestTheStartTimeoutBoundsEveryWaitBeforeTheJobIsWhole(t *testing.T) {
	const join = "pmiserv join -start-timeout 1 -job j -n 3 "
	for name, story := range map[string]func(s *scene){
		"no such name": func(s *scene) {
			s.ownNetwork()
			s.run(join + "-secret-file right -server sim-0.invalid:7411 true").ends(124).
				says("waiting for the server .*: the name sim-0.invalid does not resolve").says("-start-timeout.*cannot reach .*: the name sim-0.invalid does not resolve")
		},
		"a missing rank": func(s *scene) {
			s.serve("")
			patient := s.start("pmiserv join -start-timeout 0 -job j -n 3 -rank 0 sleep 600")
			s.awaitStatus("rank 0 .*running")
			s.run(join + "-rank 1 sleep 600").ends(124).says("-start-timeout has passed while waiting for rank 2")
			patient.ends(124).says("-start-timeout has passed while waiting for rank 2")
		},
		"serving missing ranks": func(s *scene) {
			s.ownNetwork()
			s.run(join + "-serve -rank 0 true").ends(124).says("-start-timeout has passed while waiting for ranks 1-2")
		},
		"an earlier job": func(s *scene) {
			s.serve("")
			s.start("pmiserv join -job j -n 3 -rank 1 -ppn 2 sleep 600")
			s.run("pmiserv join -job j -n 3 -rank 0 true").ends(0)
			s.run(join + "-rank 0 true").ends(124).says("job j has not begun, since an earlier job of that name is still ending")
		},
		"but not the job": func(s *scene) {
			s.serve("")
			s.run("pmiserv join -job j -n 3 -ppn 2 true").ends(0)
			s.run(join + "sleep 1.1").ends(0)
		},
	} {
		t.Run(name, func(t *testing.T) { story(newScene(t)) })
	}
}

func TestAJoinThatGivesUpPassesItsStatusOn(t *testing.T) {
	s := newScene(t)
	s.serve("")
	const join = "pmiserv join -job j -n 2 -rank "
	bystander := s.start(join + "0 sleep 600")
	s.awaitStatus("rank 0 .*running")
	s.run(join + "1 yes | true")
	bystander.ends(141).says("has given up: it ends with status 141")
}

func TestASignalEndsTheWaitOfAContainersFirstProcess(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	if s.run("unshare -pf true").wait() != 0 {
		t.Skip("may not make that namespace")
	}
	container := s.start("unshare -pf pmiserv join -job j -n 2 true").says("waiting for the server")
	s.must(syscall.Kill(-container.cmd.Process.Pid, syscall.SIGTERM)) // unshare ignores it
	container.ends(143).says("got SIGTERM while waiting")
}

func TestALateRankGetsTheVerdictOfItsOwnTry(t *testing.T) {
	for name, c := range map[string]struct {
		program, zero, one string
		status             int
	}{
		"a rank fails":     {"sh -c 'exit 3'", "-rank 0 ", "-rank 1 ", 3},
		"it cannot start":  {"./absent", "-rank 0 ", "-rank 1 ", 127},
		"ranks by arrival": {"sh -c 'exit 3'", "", "", 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.serve("")
			const join = " pmiserv join -job j -n 2 "
			s.run(join + c.zero + c.program).ends(c.status)
			s.run(join + c.one + "echo ran").ends(c.status).says("job j: it had failed before this rank came: .").prints(`\A\z`)
			s.run(join+c.one+"rank hello &"+join+c.zero+"rank hello; wait").gives("0 of 2 after 1, 2 here", "1 of 2 after 0, 2 here")
		})
	}
}

func TestARankThatNeverCameDoesNotCostTheNextTry(t *testing.T) {
	s := newScene(t)
	s.serve("")
	const join = "pmiserv join -job j -n 2 -rank "
	s.run(join + "0 false").ends(1)
	first := s.start(join + "0 rank hello")
	s.awaitStatus("rank 0 ")
	s.run(join + "1 rank hello").ends(0)
	first.ends(0)
}

func TestARankThatWasOnItsWayIsLateEvenAfterTheNextTryHasBegun(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	const join = "pmiserv join -job j -n 2 -rank "
	late := s.start(join + "1 echo ran").says("waiting for the server").signal(syscall.SIGSTOP)
	s.start("pmiserv serve")
	s.run(join + "0 false").ends(1)
	first := s.start(join + "0 rank hello")
	s.awaitStatus("rank 0 ")
	late.signal(syscall.SIGCONT).ends(1).says("had failed before this rank came").prints(`\A\z`)
	s.run(join + "1 rank hello").ends(0)
	first.ends(0)
}

func TestIndexZeroStaysToTellLateRanks(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	const join = "pmiserv join -serve -wait-for-job -job j -n 3 -rank "
	host := s.start(join + "0 sh -c 'exit 3'").says("to tell ranks 1-2 that it has failed")
	s.run(join + "1 -ppn 2 echo ran").ends(3).says("had failed before this rank came").prints(`\A\z`)
	host.ends(3)
}

func TestTwoStepsInARowUnderJoinServe(t *testing.T) {
	for name, c := range map[string]struct{ second, other string }{
		"two names":           {"solve", "-serve -rank 1"},
		"one name":            {"prepare", "-serve -rank 1"},
		"only rank 0 -serves": {"solve", "-rank 1"},
		"a rank by arrival":   {"solve", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.ownNetwork()
			const first, host = "pmiserv join -n 2 -job prepare ", "-serve -rank 0"
			second := "pmiserv join -n 2 -job " + c.second + " "
			slow := s.shell(first + host + " rank barrier await=go && " + second + host + " rank hello")
			s.run(first + c.other + " rank barrier").ends(0)
			early := s.start(second + c.other + " rank hello")
			s.awaitStatus("3 connections")
			s.write("go", "")
			slow.gives("0 of 2 after 1, 2 here")
			early.gives("1 of 2 after 0, 2 here")
		})
	}
}

func TestIndexZeroAlsoServesOtherJobs(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	host := s.start("pmiserv join -serve -job j -n 1 -rank 0 rank await=go")
	for _, ranks := range [][2]string{{"-rank 1", "-rank 0"}, {"", ""}} {
		const join = " pmiserv join -job guest -n 2 "
		s.run(join+ranks[0]+" rank hello &"+join+ranks[1]+" rank hello; wait").gives("0 of 2 after 1, 2 here", "1 of 2 after 0, 2 here")
	}
	s.write("go", "")
	host.ends(0)
}
