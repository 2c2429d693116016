package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/launch/ssh"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

// TestMain makes this binary an agent that says where it is installed, and then waits for the end of its link.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != launch.AgentFlag {
		testenv.Main(m)
	}
	var output io.WriteCloser = os.Stdout
	if len(os.Args) > 2 {
		output = ssh.Framed(output, os.Args[3])
	}
	l, err := link.Open(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, output})
	if err != nil || l.Write(msg.Remark{Text: os.Args[0]}) != nil {
		os.Exit(1)
	}
	if _, err := l.Read(link.NewTypes(msg.Messages()...)); err == nil {
		fmt.Fprintln(os.Stderr, "the agent's last line")
		os.Exit(1)
	}
}

// standIn returns a launcher's program that runs some commands, and then a shell here. They find a folder in $TMPDIR.
func standIn(t *testing.T, commands string) (program, folder string) {
	folder = filepath.Join(t.TempDir(), `it's "a" $folder`)
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	program = filepath.Join(folder, "login")
	script := "#!/bin/sh\nexport TMPDIR=\"${0%/*}\"; cd \"$TMPDIR\"\n" + commands + "\nexec /bin/sh\n"
	// Written by another process, so that no fork of this one holds it open.
	write := exec.Command("sh", "-c", `cat >"$0"; chmod +x "$0"`, program)
	write.Stdin = strings.NewReader(script)
	if err := write.Run(); err != nil {
		t.Fatal(err)
	}
	return program, folder
}

type outcome struct {
	link *link.Link
	err  error
}

func start(ctx context.Context, t *testing.T, cluster spec.Cluster, hosts ...spec.Host) <-chan outcome {
	launcher := ssh.New(cluster, new(sys.Supervisor))
	t.Cleanup(launcher.Close)
	outcomes := make(chan outcome, len(hosts))
	launcher.Start(ctx, hosts, func(_ int, l *link.Link, err error) { outcomes <- outcome{l, err} })
	return outcomes
}

// agentPath returns the binary that the agent runs, and has it end.
func (o outcome) agentPath(t *testing.T) string {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	message, err := o.link.Read(link.NewTypes(msg.Messages()...))
	if err != nil {
		t.Fatal(err)
	}
	if err := o.link.Write(msg.Finish{}); err != nil {
		t.Fatal(err)
	}
	if _, err := o.link.Read(link.NewTypes(msg.Messages()...)); err == nil || err.Error() != "the agent's last line" {
		t.Errorf("the link broke with %v", err)
	}
	return message.(msg.Remark).Text
}

func TestShellFindsOrShipsMuster(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SELF", self)
	const (
		bin        = `mkdir bin; PATH=$PWD/bin:$PATH; `
		foreign    = `printf '#!/bin/sh\ntouch ran\n' >bin/mpiexec; chmod +x bin/mpiexec; `
		otherBuild = `printf '#!/bin/sh\n# MUSTER LINK \nexec "$SELF" "$@"\n' >bin/pmiserv; chmod +x bin/pmiserv; `
		otherArch  = `printf '#!/bin/sh\necho Linux riscv64\n' >bin/uname; chmod +x bin/uname; `
	)
	for _, c := range []struct {
		name, login string
		cluster     spec.Cluster
		want        string // part of the agent's path
	}{
		{"at the same path", ``, spec.Cluster{}, self},
		{"after noise", `seq 20000; printf 'no newline'; printf banner >&2`, spec.Cluster{}, self},
		{"with no tools on PATH", `PATH=/nowhere`, spec.Cluster{}, self},
		{"on PATH", bin + foreign + `ln -s "$SELF" bin/muster`, spec.Cluster{Hybrid: true}, "$folder/bin/muster"},
		{"shipped", bin + foreign, spec.Cluster{Hybrid: true}, "$folder/muster-"},
		{"built for another architecture", bin + otherBuild + otherArch, spec.Cluster{Hybrid: true}, self},
		{"once the port is open", `[ -e tried ] || { touch tried; echo Connection refused >&2; exit 255; }`, spec.Cluster{}, self},
	} {
		t.Run(c.name, func(t *testing.T) {
			var folder string
			c.cluster.Exec, folder = standIn(t, c.login)
			if got := (<-start(t.Context(), t, c.cluster, spec.Host{Name: "a"})).agentPath(t); !strings.Contains(got, c.want) {
				t.Errorf("the agent is %s, want %s", got, c.want)
			}
			if _, err := os.Stat(folder + "/ran"); err == nil {
				t.Error("another mpiexec was run")
			}
		})
	}
}

func TestHostsShareOneCopyAndOldOnesGo(t *testing.T) {
	program, folder := standIn(t, `umask 077; mkdir -p muster-$(id -u)
		mkdir first 2>/dev/null && for n in 1 2 3 4 5; do touch -t 200${n}01010000 muster-$(id -u)/muster-$n; done`)
	cluster := spec.Cluster{Exec: program, Hybrid: true}
	outcomes := start(t.Context(), t, cluster, spec.Host{Name: "a"}, spec.Host{Name: "b"}, spec.Host{Name: "c"})
	shipped := (<-outcomes).agentPath(t)
	for range 2 {
		if got := (<-outcomes).agentPath(t); got != shipped {
			t.Errorf("one host runs %s, and another %s", shipped, got)
		}
	}
	if kept, _ := filepath.Glob(folder + "/muster-*/*"); len(kept) != 4 {
		t.Errorf("the folder holds %q, want this build and the three before it", kept)
	}
	cluster.NoShip = true
	if got := (<-start(t.Context(), t, cluster, spec.Host{Name: "a"})).agentPath(t); got != shipped {
		t.Errorf("the next job runs %s, want %s", got, shipped)
	}
}

func TestShellSaysWhyAHostDoesNotStart(t *testing.T) {
	const bin = `mkdir bin; PATH=$PWD/bin:/usr/bin:/bin; tool() { printf '#!/bin/sh\n%s\n' "$2" >bin/$1; chmod +x bin/$1; }; `
	for _, c := range []struct {
		login   string
		cluster spec.Cluster
		want    string
	}{
		{`printf 'Welcome\nto us\na: Permission denied (publickey).\r\n' >&2; exit 255`, spec.Cluster{}, "a: Permission denied (publickey)."},
		{`echo This account is closed.; exit 1`, spec.Cluster{}, "This account is closed."},
		{`exec </dev/null`, spec.Cluster{}, "login has ended without running Muster's script; it must pass its stdin on"},
		{`exit 3`, spec.Cluster{}, "login ended with status 3"},
		{`cat <&3 >/dev/null 3<&- & echo held >&2; exit 1`, spec.Cluster{}, "held"},
		{`exec yes`, spec.Cluster{}, "the login printed more than 1048576 bytes before it ran Muster's command"},
		{`trap '' TERM; exec sleep 600`, spec.Cluster{HostTimeout: 50 * time.Millisecond},
			"login got no answer, or the login did not finish, within 50ms (-host-timeout)"},
		{bin + `tool id 'echo nobody'`, spec.Cluster{Hybrid: true, NoShip: true}, "Muster is not on its PATH, and -no-ship forbids sending it"},
		{bin + `tool uname 'echo Linux riscv64'`, spec.Cluster{Hybrid: true}, "it is Linux riscv64, this Muster is built for Linux "},
		{bin + `tool mpiexec '[ $# = 1 ] || echo "$3 data 16"; echo "MUSTER LINK 000"; cat >/dev/null'`,
			spec.Cluster{Hybrid: true}, `the other end has version "000"`},
	} {
		c.cluster.Exec, _ = standIn(t, "exec 3<&0\n"+c.login)
		if err := (<-start(t.Context(), t, c.cluster, spec.Host{Name: "a"})).err; err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("after %s\ngot  %v\nwant %s", c.login, err, c.want)
		}
	}
}

// The texts are those of OpenSSH 7.4, 9.2 and 10, alone and behind a jump host, and of qrsh.
func TestOnlyARefusalThatMayPassIsTriedAgain(t *testing.T) {
	const (
		behindJump = `\r\nConnection closed by UNKNOWN port 65535`
		oldKex     = `** WARNING: connection is not using a post-quantum key exchange algorithm.\r\n** This session\r\n** The server\r\n`
	)
	for said, want := range map[string]string{
		`ssh_exchange_identification: Connection closed by remote host`:                              "",
		`kex_exchange_identification: read: Connection reset by peer`:                                "",
		`Connection closed by 10.0.0.1 port 22`:                                                      "",
		`Connection reset by 10.0.0.1 port 22`:                                                       "",
		`banner exchange: Connection to UNKNOWN port 65535: Broken pipe`:                             "",
		`Connection closed by 10.0.0.1 port 22` + behindJump:                                         "",
		`channel 0: open failed: connect failed: Connection refused` + behindJump:                    "",
		`error: executing task of job 2 failed: execution daemon on host "a" didn'"'"'t accept task`: "",

		`channel 0: open failed: administratively prohibited: open failed` + behindJump: "channel 0: open failed",
		`u@jump: Permission denied (publickey).` + behindJump:                           "u@jump: Permission denied",
		`Host key verification failed.` + behindJump:                                    "Host key verification failed",
		oldKex + `u@a: Permission denied (publickey).`:                                  "u@a: Permission denied",
	} {
		program, _ := standIn(t, `[ -e tried ] || { : >tried; printf '`+said+`\r\n' >&2; exit 255; }`)
		got := <-start(t.Context(), t, spec.Cluster{Exec: program}, spec.Host{Name: "a"})
		if want == "" {
			got.agentPath(t)
		} else if !strings.HasPrefix(fmt.Sprint(got.err), want) {
			t.Errorf("after %s\ngot  %v\nwant %s", said, got.err, want)
		}
	}
}

func TestEachLauncherGetsItsOwnWords(t *testing.T) {
	program, _ := standIn(t, `echo "$*" >&2; exit 1`)
	for launcher, want := range map[string]string{
		"ssh": "-v -x u@10.0.0.1 /bin/sh",
		"rsh": "-v -l u 10.0.0.1 /bin/sh",
		"lsf": "-v 10.0.0.1 /bin/sh",
		"sge": "-v -inherit -V 10.0.0.1 /bin/sh",
	} {
		cluster := spec.Cluster{Launcher: launcher, Exec: program, Args: []string{"-v"}}
		host := spec.Host{Name: "a", User: "u", Address: "10.0.0.1"}
		if launcher == "lsf" || launcher == "sge" {
			if err := (<-start(t.Context(), t, cluster, host)).err; !strings.Contains(fmt.Sprint(err), "takes no login name") {
				t.Errorf("%s got %v for a login name", launcher, err)
			}
			host.User = ""
		}
		if err := (<-start(t.Context(), t, cluster, host)).err; fmt.Sprint(err) != want {
			t.Errorf("%s got %v, want %s", launcher, err, want)
		}
	}
}

func TestOnly32LoginsAreInFlight(t *testing.T) {
	program, folder := standIn(t, `: >started.$$; exec sleep 600`)
	started := func() int {
		entries, _ := os.ReadDir(folder)
		return len(entries) - 1 // the program is there too
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	errs := make(chan error, 40)
	launcher := ssh.New(spec.Cluster{Exec: program}, new(sys.Supervisor))
	defer launcher.Close()
	launcher.Start(ctx, make([]spec.Host, 40), func(_ int, _ *link.Link, err error) { errs <- err })
	err := testenv.Eventually(func() error {
		if count := started(); count < 32 {
			return fmt.Errorf("only %d logins have started", count)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	cancel()
	for range 40 {
		if err := <-errs; !errors.Is(err, context.Canceled) {
			t.Errorf("a start that was given up ended with %v", err)
		}
	}
	if count := started(); count > 32 {
		t.Errorf("%d logins were started", count)
	}
}
