package testenv_test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestNamespacesHoldOnlyLoopbackAndTheTests(t *testing.T) {
	if !testenv.Isolated() {
		t.Skip("this system allows no new namespaces")
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	var ips []string
	for _, address := range addresses {
		ips = append(ips, address.(*net.IPNet).IP.String())
	}
	ips = slices.DeleteFunc(ips, func(ip string) bool { return ip == "::1" })
	if want := []string{"127.0.0.1", "127.0.0.2"}; !slices.Equal(ips, want) {
		t.Errorf("addresses are %v, want %v", ips, want)
	}
	if name, err := os.Hostname(); name != "localhost" {
		t.Errorf("host name is %q (%v), want localhost", name, err)
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"\nPPid:\t1\n", "\nCapAmb:\t0000000000000000\n"} {
		if !strings.Contains(string(status), want) {
			t.Errorf("/proc/self/status lacks %q:\n%s", want, status)
		}
	}
}

// outcome records how a test would have ended.
type outcome struct {
	testing.TB
	ends []string
}

func (o *outcome) Skipf(format string, args ...any) {
	o.ends = append(o.ends, "skip: "+fmt.Sprintf(format, args...))
}

func (o *outcome) Fatalf(format string, args ...any) {
	o.ends = append(o.ends, "fail: "+fmt.Sprintf(format, args...))
}

func TestAMissingToolSkipsUnlessRequired(t *testing.T) {
	for required, want := range map[string]string{"": "skip: needs no-such-tool", "1": "fail: needs no-such-tool"} {
		t.Setenv("MUSTER_TEST_REQUIRE_PEERS", required)
		got := &outcome{TB: t}
		testenv.RequireTool(got, "sh")
		testenv.RequireTool(got, "no-such-tool")
		if len(got.ends) == 0 || !strings.HasPrefix(got.ends[0], want) {
			t.Errorf("with MUSTER_TEST_REQUIRE_PEERS=%s: got %q, want %q first", required, got.ends, want)
		}
	}
}

func TestACompilerThatCannotBuildSkipsUnlessRequired(t *testing.T) {
	mpicc := t.TempDir() + "/mpicc"
	if err := os.WriteFile(mpicc, []byte("#!/bin/sh\necho mpi.h: No such file\nexit 1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("MUSTER_TEST_MPICC", mpicc)
	for required, want := range map[string]string{"": "skip: ", "1": "fail: "} {
		t.Setenv("MUSTER_TEST_REQUIRE_PEERS", required)
		got := &outcome{TB: t}
		testenv.MPICC(got)
		if len(got.ends) == 0 || !strings.HasPrefix(got.ends[0], want) || !strings.Contains(got.ends[0], "mpi.h: No such file") {
			t.Errorf("with MUSTER_TEST_REQUIRE_PEERS=%s: got %q, want %q and the reason", required, got.ends, want)
		}
	}
}

func TestTestdataIsFoundFromAnyWorkingDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := os.ReadFile(testenv.Testdata(t, "mpi/probe.c")); err != nil {
		t.Error(err)
	}
}
