package pmix

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// A server is what ranks take for their PMIx server: the relay, and the helper that its first call starts.
//
// Invariant: the relay holds connections back while a registration is unanswered, since libpmix refuses a rank that it
// does not know.
type server struct {
	config  *Config
	started func() // is called when the helper runs

	// listen sets these.
	relay     *Relay
	site      Site
	namespace string // of the first group that is offered PMIx
	choice    program.LibpmixChoice

	// These depend on what the first rank to connect has loaded and can see.
	wasCalled bool
	library   string
	folder    string // for Open MPI's temporary files

	helper     *Helper // is nil unless it runs
	unanswered int     // registrations
	closed     func()  // is set once close has been called
}

// listen opens the relay, unless it is open. A node that shares its host with another needs a scratch folder for that.
func (s *server) listen(namespace, scratchFolder string) (Site, error) {
	if s.relay != nil {
		return s.site, nil
	}
	relay, err := Listen(s.config.IO, RelayEvents{Called: s.called, Failed: s.fail})
	if err != nil {
		return Site{}, err
	}
	s.config.Account.Take(1)
	s.relay, s.namespace = relay, namespace
	s.site = Site{Address: relay.Address(), Host: s.config.hostName()}
	if s.config.Options.SharesHost {
		s.site.BackingFolder = s.folderIn(scratchFolder)
	}
	return s.site, nil
}

// folderIn names a folder for Open MPI's files. The joins of one host agree on the name, since their ranks meet in it.
// Cliques do not. The namespace is a secret, so a user who has seen the folder of another host or attempt cannot make this one first.
func (s *server) folderIn(parent string) string {
	name := sha256.Sum256(fmt.Appendln(nil, s.namespace, s.config.Options.Index, s.config.System.MemoryDomain()))
	return filepath.Join(parent, fmt.Sprintf("%s%x", spec.SessionFolderPrefix, name[:12]))
}

func (s *server) mayStart() bool { return s.config.Stage() == node.Active && s.config.KeeperPID() != 0 }

// called finds what the helper needs, at the first connection.
func (s *server) called() {
	if s.wasCalled || !s.mayStart() {
		return
	}
	s.wasCalled = true
	var library, scratchFolder, helperPath string
	choice, keeperPID, isAgent := s.choice, s.config.KeeperPID(), s.config.IsAgent
	s.config.Tasks.InTurn(func() {
		client := program.FirstClient(keeperPID)
		library = choice.Settle(client)
		scratchFolder, _ = sys.ScratchFolder(client.PID()) // Where none is shared, each rank makes the folder for itself.
		helperPath = FindHelper(isAgent)
	}, func() {
		s.library, s.folder = library, s.folderIn(scratchFolder)
		if helperPath == "" && s.config.Options.HelperAtTop {
			s.config.Report(msg.WantHelper{})
		} else {
			s.start(Launch{Path: helperPath})
		}
	})
}

// start takes a launch that has only its Path or its Program.
func (s *server) start(how Launch) {
	switch {
	case !s.mayStart():
	case how.Path == "" && len(how.Program) == 0:
		s.fail(fmt.Errorf("a rank speaks PMIx, as Open MPI does, but %w", ErrNoHelper))
	case s.library == "":
		s.fail(fmt.Errorf("a rank speaks PMIx, as Open MPI does, but %w", ErrNoLibrary))
	default:
		how.Library, how.Folder, how.Host, how.Supervisor = s.library, s.folder, s.site.Host, s.config.Supervisor
		how.ReportsEveryFence = s.config.Options.FaultTolerant // The job must know when the ranks have left MPI_Init's.
		s.fork(how)
	}
}

func (s *server) fork(how Launch) {
	folders := []string{s.folder}
	if s.site.BackingFolder != "" {
		folders = append(folders, s.site.BackingFolder)
	}
	for _, folder := range folders {
		s.config.Cleaner.RemoveAfterJob(folder)
	}
	var helper *Helper
	var err error
	s.config.Tasks.InTurn(func() { helper, err = forkWithFolders(how, folders) }, func() {
		switch {
		case s.config.Stage() >= node.Stopping: // The cleaner may have been there already.
			s.config.Tasks.InTurn(func() { discard(helper, folders) }, func() {})
		case err != nil:
			s.fail(err)
		default:
			s.helper = helper
			helper.Attach(s.config.IO, HelperEvents{Received: s.received, Ended: s.helperEnded})
			s.started()
		}
	})
}

// forkWithFolders blocks.
func forkWithFolders(how Launch, folders []string) (*Helper, error) {
	for _, folder := range folders {
		if err := sys.MakePrivateFolder(folder); err != nil {
			return nil, err
		}
	}
	return ForkHelper(how)
}

// discard undoes forkWithFolders, whether or not that has failed. It blocks.
func discard(helper *Helper, folders []string) {
	if helper != nil {
		helper.Discard()
	}
	for _, folder := range folders {
		_ = os.RemoveAll(folder) // The job is ending, and has a cause of its own to tell.
	}
}

func (s *server) isRunning() bool { return s.helper != nil }

// send drops a message if no helper runs.
func (s *server) send(message any) {
	if s.helper != nil {
		s.helper.Send(message)
	}
}

// register takes a group that has ranks here. Those may have neighbours that another helper serves.
func (s *server) register(order Register, sharesHost bool) {
	s.relay.SharesHost = s.relay.SharesHost || sharesHost
	s.unanswered++
	s.relay.LeadTo(0)
	s.send(order)
}

func (s *server) received(message any) {
	switch message := message.(type) {
	case Registered:
		s.unanswered--
		if s.unanswered == 0 {
			s.relay.LeadTo(message.Port)
		}
	case Sync:
		s.send(message)
	case msg.Inited:
		message.Service = msg.PMIx
		s.report(message)
	case msg.Report:
		s.report(message)
	}
}

// report drops what was still on its way when the helper ended.
func (s *server) report(report msg.Report) {
	if s.config.Stage() < node.Draining {
		s.config.Report(report)
	}
}

func (s *server) fail(err error) {
	if s.config.Stage() < node.Stopping {
		s.config.Report(msg.Broken{Cause: limits.Explain(err, ""), IsOfHost: true})
	}
}

func (s *server) helperEnded(cause error) {
	s.helper = nil
	s.fail(cause)
	if s.closed != nil {
		s.closed()
	}
}

func (s *server) close(done func()) {
	if s.relay != nil {
		s.relay.Close()
	}
	if s.helper == nil {
		done()
		return
	}
	s.closed = func() { // The cleaner has been there while the helper could still make files.
		s.config.Tasks.InTurn(func() { discard(nil, []string{s.folder}) }, func() {})
		done()
	}
	s.helper.Kill()
}
