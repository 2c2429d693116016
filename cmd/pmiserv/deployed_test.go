package main

import (
	"bufio"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

var deployed = flag.Bool("deployed", false, "run the docs' manifest and unit on a real Kubernetes and a real systemd")

// enclosed returns a scene whose commands run beside the system that a script of testdata/deploy brings up. Muster has no part
// in that, so the test is skipped if it does not come up. The script finds its tools on PATH, or else in the folder.
func enclosed(t *testing.T, script, folder string, tools ...string) *scene {
	if !*deployed {
		t.Skip("is left to `make test-deployed`")
	}
	if os.Geteuid() != 0 || !testenv.Isolated() {
		t.Skip("needs root and namespaces")
	}
	s := newScene(t)
	if folder != "" {
		s.env[0] = "PATH=" + folder + ":" + strings.TrimPrefix(s.env[0], "PATH=")
	}
	for _, tool := range append(tools, "bash", "findmnt", "setpriv", "unshare", "nsenter", "pgrep", "ip") {
		if s.run("command -v "+tool).wait() != 0 {
			testenv.Missing(t, "needs %s, which is not installed", tool)
		}
	}

	scripts := testenv.Testdata(t, "deploy")
	enclosure := exec.Command("bash", filepath.Join(scripts, "enclose.sh"), filepath.Join(scripts, script))
	var complaints output
	enclosure.Env, enclosure.Stderr = s.env, &complaints
	stdin, err := enclosure.StdinPipe()
	s.must(err)
	stdout, err := enclosure.StdoutPipe()
	s.must(err)
	s.must(enclosure.Start())
	pid, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Skipf("this machine does not allow %s (%v):\n%s", script, enclosure.Wait(), &complaints)
	}
	t.Cleanup(func() {
		s.must(stdin.Close())
		s.must(enclosure.Wait())
	})
	s.env = append(s.env, "ENTER=nsenter -a -t "+strings.TrimSpace(pid)+" env -C "+s.dir)
	return s
}

// fromTheDocs returns the first submatch of a pattern in pmiserv's page.
func (s *scene) fromTheDocs(pattern string) string {
	s.Helper()
	page, err := os.ReadFile("../../docs/pmiserv.md")
	s.must(err)
	match := regexp.MustCompile("(?s)" + pattern).FindSubmatch(page)
	if match == nil {
		s.Fatalf("the docs have no match for %q", pattern)
	}
	return string(match[1])
}

func TestDeployedUnderSystemd(t *testing.T) {
	s := enclosed(t, "systemd.sh", "", "/lib/systemd/systemd", "systemctl", "journalctl")
	s.write("muster.service", s.fromTheDocs("```ini\n(.*?)```"))
	s.run("install $(command -v pmiserv) /usr/local/bin && cp muster.service /etc/systemd/system").ends(0)
	s.run(s.fromTheDocs("`(mkdir [^`]*/etc/muster/secret)`")).ends(0)
	s.run("systemctl enable --now muster").ends(0)

	s.run("pmiserv status -timeout 30").ends(125).says("takes a secret")
	s.env = append(s.env, "MUSTER_SECRET_FILE=/etc/muster/secret")
	const job = "pmiserv join -job j -n 2 rank hello & pmiserv join -job j -n 2 rank hello && wait $!"
	s.run(job).gives("0 of 2 after 1, 2 here", "1 of 2 after 0, 2 here")
	s.run("ps -o uid= -p $(systemctl show -P MainPID muster)").ends(0).prints(`^ *[1-9]\d*$`)

	// A server that is killed fails its jobs, and comes back for the next.
	running := s.start("pmiserv join -job k -n 1 rank say=in hang")
	running.prints("in")
	s.run("systemctl kill -s KILL muster").ends(0)
	running.ends(125).says("lost the server")
	s.run(job).gives("0 of 2 after 1, 2 here", "1 of 2 after 0, 2 here")
	s.run("systemctl show -P NRestarts muster").gives("1")

	s.run("systemctl stop muster && systemctl show -P Result muster").gives("success")
	s.run("journalctl --sync && journalctl -u muster").ends(0).prints("MUSTER_SERVER=.*:7411")
}
