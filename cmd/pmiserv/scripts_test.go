package main

import (
	"encoding/json"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/resident"
)

func TestSpaces(t *testing.T) {
	s := newScene(t)
	server := s.serve("")
	s.run(`set -e; pmiserv put b k old; pmiserv put b k 'x y'; pmiserv put b -j -help -timeout 30; pmiserv put a k ''`).gives()
	s.run("pmiserv get b k; pmiserv get a k; pmiserv get b -j").ends(0).prints(`\Ax y\n\n-help\n\z`)
	s.run("pmiserv list; pmiserv list b; pmiserv list c").ends(0).prints(`\Aa\nb\n-j\t-help\nk\tx y\n\z`)
	s.run("pmiserv get b other").ends(1).prints(`\A\z`)
	s.run("pmiserv delete -- b -j && pmiserv delete b '' && pmiserv delete c && pmiserv list b").gives("k\tx y")
	s.run("pmiserv delete b k && pmiserv delete a && pmiserv list").gives()
	s.awaitStatus(" 0 bytes stored")
	server.signal(syscall.SIGTERM).ends(0).says(`\A\z`)
}

func TestOnlyGetPrintsTextAsItIs(t *testing.T) {
	s := newScene(t)
	s.serve("")
	const text = `t=$(printf 'a\n\033\377'); `
	s.run(text + `pmiserv put "$t" "$t" "$t" && test "$(pmiserv get "$t" "$t")" = "$t"`).gives()
	s.run(text+`pmiserv list; pmiserv list "$t"`).gives(`a\n\x1b�`, `a\n\x1b�`+"\t"+`a\n\x1b�`)
	s.awaitStatus(`^space a\\n\\x1b.: 1 key$`)
}

func TestGetWaitsForItsOwnKey(t *testing.T) {
	s := newScene(t)
	s.serve("")
	first, second := s.start("pmiserv get -wait s k"), s.start("pmiserv get s k -wait")
	s.awaitStatus(`^key k of space s: awaited by \S+, \S+$`)
	s.run("pmiserv put other k no && pmiserv put s other no && pmiserv put s k yes").gives()
	first.gives("yes")
	second.gives("yes")
	s.run("pmiserv get -wait -timeout 100ms s never").ends(124).says("timed out")
	s.awaitStatus(`space s: 2 keys\n\z`)
}

func TestBarriersCountThoseWhoWaitNow(t *testing.T) {
	s := newScene(t)
	s.serve("")
	for range 2 {
		leaver := s.start("pmiserv barrier b 3")
		stayer := s.start("pmiserv barrier b 3")
		s.awaitStatus("^barrier b: 2 of 3 waiting")
		leaver.signal(syscall.SIGKILL)
		s.awaitStatus("^barrier b: 1 of 3 waiting")
		s.run("pmiserv barrier b 2").ends(125).says("count of 3, not 2")
		s.run("pmiserv barrier other 1").gives()
		second := s.start("pmiserv barrier b 3")
		s.awaitStatus("^barrier b: 2 of 3 waiting")
		s.run("pmiserv barrier b 3").gives()
		stayer.gives()
		second.gives()
	}
}

func TestStatusSaysWhoWaitsForWhom(t *testing.T) {
	s := newScene(t)
	s.serve("")
	s.run("pmiserv status -json").ends(0).prints(`"jobs":\[\],"spaces":\[\],"barriers":\[\],"gets":\[\],"names":\[\]`)
	s.start("pmiserv join -job j -n 5 -rank 1 rank barrier")
	s.awaitStatus(`^job j: 1 of 5 ranks\n  rank 1 on \S+ \(pid \d+\): barrier\n  not arrived: 0,2-4\n  barrier: 1 waiting for 0,2-4$`)
	var got resident.ServerStatus
	s.must(json.Unmarshal([]byte(s.run("pmiserv status -json").ends(0).stdout.String()), &got))
	if len(got.Jobs) != 1 || got.Jobs[0].Name != "j" || len(got.Jobs[0].Missing) != 4 {
		t.Errorf("the status is %+v", got)
	}
	s.start("pmiserv join -job k -n 1 rank say=in hang").prints("in")
	s.run("pmiserv status -json").ends(0).prints(`"missing":\[\],"barriers":\[\]`)
}

func TestStatusShowsARankThatWaitsForAnotherOfItsOwnJoin(t *testing.T) {
	s := newScene(t)
	s.serve("")
	s.start(`pmiserv join -job j -n 2 -ppn 2 sh -c '[ $PMI_RANK = 0 ] && exec rank barrier; exec rank hang'`)
	s.awaitStatus(`^  rank 0 on .*: barrier\n  rank 1 on .*: running\n  barrier: 0 waiting for 1$`)
}

func TestClientsWaitForTheServerAndMissIt(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	s.run("pmiserv list -timeout 1s").ends(124).says(`\A.*waiting for the server.*\n.*timed out.*connection refused\n\z`)
	writer := s.start("pmiserv put s k v").says("waiting for the server at 127.0.0.1:7411")
	server := s.start("pmiserv serve")
	writer.gives()
	s.run("pmiserv serve").ends(125).says("address already in use")
	waiter := s.start("pmiserv barrier b 2")
	s.awaitStatus("1 of 2")
	server.signal(syscall.SIGSTOP)
	s.run("pmiserv list -timeout 100ms").ends(124).says("no answer")
	server.signal(syscall.SIGTERM).signal(syscall.SIGCONT).ends(0)
	waiter.ends(125).says("lost the server")
}
