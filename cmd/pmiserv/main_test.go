package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/trust"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "rank" {
		testenv.Main(m)
	} else if err := playRank(os.Args[1:]); err != nil {
		fmt.Println("rank failed:", err)
		os.Exit(99)
	}
}

// A scene is a folder in which a test runs shell commands. They find pmiserv, mpiexec and rank (see playRank) on PATH,
// and two secret files, right and wrong.
type scene struct {
	testing.TB
	dir string
	env []string
}

func newScene(t testing.TB) *scene {
	if test, isTest := t.(*testing.T); isTest {
		test.Parallel()
	}
	return sceneOf(t)
}

// sceneOf is newScene for a test that cannot be parallel.
func sceneOf(t testing.TB) *scene {
	s := &scene{TB: t, dir: t.TempDir()}
	self, err := os.Executable()
	s.must(err)
	s.must(os.Symlink(self, filepath.Join(s.dir, "rank")))
	testenv.Mpiexec(t) // it lands beside pmiserv
	bin := filepath.Dir(testenv.Pmiserv(t))
	s.env = []string{"PATH=" + bin + ":" + s.dir + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "HOME=" + s.dir}
	for _, name := range []string{"GORACE", "LD_LIBRARY_PATH"} {
		s.env = append(s.env, name+"="+os.Getenv(name))
	}
	s.write("right", trust.NewSecretText())
	s.write("wrong", trust.NewSecretText())
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) write(name, line string) {
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(line+"\n"), 0o600))
}

// asNobody starts a command as another user.
const asNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups "

func (s *scene) needOtherUser() {
	if os.Geteuid() != 0 {
		s.Skip("needs root, to act as another user")
	}
	testenv.RequireTool(s, "setpriv")
	s.must(os.Chmod(filepath.Dir(s.dir), 0o755))
	s.must(os.Chmod(s.dir, 0o755))
	s.run("cp --remove-destination $(readlink rank) rank && chmod 755 rank").ends(0)
}

// ownNetwork gives later commands a network of their own, in which they may take any port and change the interfaces.
func (s *scene) ownNetwork() {
	for _, tool := range []string{"unshare", "nsenter", "ip"} {
		if s.run("command -v "+tool).wait() != 0 {
			testenv.Missing(s, "needs %s, which is not installed", tool)
		}
	}
	if s.run("unshare -rn true").wait() != 0 {
		s.Skip("may not make namespaces")
	}
	holder := s.start("unshare -rn sh -c 'ip link set lo up && echo up && exec sleep 1000'")
	holder.prints("up")
	s.env = append(s.env, fmt.Sprintf("ENTER=nsenter --preserve-credentials -U -n -t %d", holder.cmd.Process.Pid))
}

// serve starts a resident server, and directs later commands to it.
func (s *scene) serve(options string) *process {
	server := s.start("pmiserv serve -listen 127.0.0.1:0 " + options)
	server.address = server.prints(`\AMUSTER_SERVER=(.*)\n\z`)[1]
	s.env = append(s.env, "MUSTER_SERVER="+server.address)
	return server
}

// awaitStatus waits for the server's status to match.
func (s *scene) awaitStatus(pattern string) {
	s.Helper()
	s.must(testenv.Eventually(func() error {
		if text := s.run("pmiserv status").stdout.String(); !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			return fmt.Errorf("the status does not match %q:\n%s", pattern, text)
		}
		return nil
	}))
}

// dial connects and sends some bytes.
func (s *scene) dial(address, text string) net.Conn {
	conn, err := net.Dial("tcp", address)
	s.must(err)
	s.Cleanup(func() { conn.Close() })
	_, _ = io.WriteString(conn, text) // the server may have closed already
	return conn
}

// awaitDrop waits for the server to close a connection, and returns what it has sent.
func (s *scene) awaitDrop(conn net.Conn) string {
	s.Helper()
	s.must(conn.SetDeadline(testenv.Deadline()))
	text, err := io.ReadAll(conn)
	if os.IsTimeout(err) {
		s.Fatalf("the connection is still open, after %q", text)
	}
	return string(text)
}

// A process is a command that has been started.
type process struct {
	*scene
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
	address        string // of a server
}

type output struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.String()
}

// start runs one command in the background, in the shell's place, so that signals reach it.
func (s *scene) start(command string) *process { return s.shell("exec env " + command) }

// run waits for a script.
func (s *scene) run(script string) *process {
	s.Helper()
	p := s.shell(script)
	p.wait()
	return p
}

func (s *scene) shell(script string) *process {
	p := &process{scene: s, cmd: exec.Command("sh", "-c", `exec $ENTER sh -c "$0"`, script), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.dir, s.env, &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // wait reads the status
		close(p.ended)
	}()
	s.Cleanup(func() {
		if p.isRunning() {
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // it may have ended since
			p.wait()
		}
		if strings.Contains(p.stderr.String(), "DATA RACE") {
			s.Error(p)
		}
	})
	return p
}

func (p *process) String() string {
	return fmt.Sprintf("%.300s\n[stdout]\n%.3000s[stderr]\n%.3000s", p.cmd.Args[3], &p.stdout, &p.stderr)
}

func (p *process) isRunning() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal syscall.Signal) *process {
	p.must(p.cmd.Process.Signal(signal))
	return p
}

// wait returns the status once the command has ended, and so has all that holds its output open.
func (p *process) wait() int {
	p.Helper()
	p.must(testenv.Eventually(func() error {
		if p.isRunning() {
			return fmt.Errorf("still running: %v", p)
		}
		return nil
	}))
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) ends(want int) *process {
	p.Helper()
	if p.wait() != want {
		p.Fatalf("status %d, want %d: %v", p.wait(), want, p)
	}
	return p
}

// gives checks that the command succeeds with these lines on stdout, in any order.
func (p *process) gives(lines ...string) {
	p.Helper()
	got := strings.Split(p.ends(0).stdout.String(), "\n")
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(append(lines, "")))) {
		p.Fatalf("want the lines %q: %v", lines, p)
	}
}

// prints waits for stdout to match, and returns the submatches.
func (p *process) prints(pattern string) []string { p.Helper(); return p.await(&p.stdout, pattern) }

// says is prints for stderr.
func (p *process) says(pattern string) *process {
	p.Helper()
	p.await(&p.stderr, pattern)
	return p
}

func (p *process) await(stream *output, pattern string) (match []string) {
	p.Helper()
	_ = testenv.Eventually(func() error { // the match tells
		running := p.isRunning()
		match = regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(stream.String())
		if match == nil && running {
			return io.ErrNoProgress
		}
		return nil
	})
	if match == nil {
		p.Fatalf("no match for %q: %v", pattern, p)
	}
	return match
}
