package resident

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/testenv/anymsg"
)

// linkOver returns a link that has heard its own greeting, and goes on with those streams.
func linkOver(t *testing.T, from io.Reader, to io.Writer, closer io.Closer) *link.Link {
	var echo bytes.Buffer
	stream := &struct {
		io.Reader
		io.Writer
		io.Closer
	}{&echo, &echo, closer}
	l, err := link.Open(stream)
	if err != nil {
		t.Error(err)
	}
	stream.Reader, stream.Writer = from, to
	return l
}

// A peer is a client that has been let in, and never looks at what it is sent.
type peer struct {
	link *link.Link
	pipe *io.PipeWriter
}

func newPeer(t *testing.T, s *Server) *peer {
	from, to := io.Pipe()
	c := &client{server: s, link: linkOver(t, from, io.Discard, from)}
	s.loop.Post(func() {
		s.clients[c] = struct{}{}
		c.link.Attach(s.loop, s.types, c)
	})
	return &peer{linkOver(t, nil, to, nil), to}
}

// send returns when the server reads on, so that messages keep their order across peers. It reports whether it does.
func (p *peer) send(message any) bool {
	_ = p.link.Write(message) // the next write fails too
	_, err := p.pipe.Write(nil)
	return err == nil
}

func play(t *testing.T, s *Server, script anymsg.Script) {
	var peers [4]*peer
	for len(script) > 0 {
		slot, choice := &peers[script.Choose(len(peers))], script.Choose(32)
		var message any
		switch isNew := *slot == nil; {
		case isNew && choice < 20:
			message = Join{Job: "a", JoinRequest: job.JoinRequest{Size: 3, First: script.Choose(4) - 1, Count: script.Choose(2) + 1, Domain: string(rune(choice % 2))}}
		case isNew || choice == 0:
			message = anymsg.OneOf(&script, Messages())
		case choice > 2:
			message = anymsg.Next[msg.Report](&script)
		}
		if *slot == nil {
			*slot = newPeer(t, s)
		}
		if message == nil || !(*slot).send(message) {
			(*slot).pipe.Close()
			*slot = nil
		}
	}
	for _, p := range peers {
		if p != nil {
			p.pipe.Close()
		}
	}
}

// FuzzClients has clients say anything at all. When they have gone, the server must keep only what scripts have put.
func FuzzClients(f *testing.F) {
	anymsg.AddSeeds(f, 200)
	f.Fuzz(func(t *testing.T, script []byte) {
		const maxBytes = 16 << 10
		s, err := New(nil, Options{MaxConnections: 100, MaxJobs: 2, MaxBytes: maxBytes, IsInJoin: len(script)%2 == 1, Say: func(string) {}})
		if err != nil {
			t.Fatal(err)
		}
		defer s.loop.Close()
		go func() {
			play(t, s, script)
			s.loop.Post(func() {
				s.isStopping = true
				s.stopIfNoClientIsLeft()
			})
		}()
		if err := s.loop.Run(); err != nil || s.store.Size() > maxBytes {
			t.Fatalf("%v, with %d bytes", err, s.store.Size())
		}
		for _, h := range s.jobs.byName { // as after the wait for missing ranks
			h.driver.Step(job.Fault{Status: msg.StatusTimeout})
		}
		if len(s.jobs.byName) > 0 { // a verdict may still be in doubt
			s.jobs.onChange = func() {
				if len(s.jobs.byName) == 0 {
					s.loop.Stop()
				}
			}
			s.loop.After(5*time.Second, s.loop.Stop)
			if err := s.loop.Run(); err != nil {
				t.Fatal(err)
			}
		}
		for _, name := range s.spaces.store.Names() {
			s.spaces.store.Destroy(name)
		}
		left := ServerStatus{Bytes: -1} // It stays so if some job still waits for its nodes.
		s.status(func(status ServerStatus) { left = status })
		if left.Bytes+len(left.Jobs)+len(left.Barriers)+len(left.Gets)+len(left.Names) != 0 || s.jobs.ranks != 0 {
			t.Errorf("%+v is left, and room for %d ranks", left, s.jobs.ranks)
		}
	})
}
