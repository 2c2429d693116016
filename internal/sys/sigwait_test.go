package sys_test

import (
	"errors"
	"os/exec"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

func TestAProcessInSigwaitCatchesJustThoseSignals(t *testing.T) {
	const script = "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [s.SIGUSR2]); s.sigwait([s.SIGUSR2])"
	waiter := exec.CommandContext(t.Context(), testenv.RequireTool(t, "python3"), "-c", script)
	if err := waiter.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = waiter.Wait() })
	if err := testenv.Eventually(func() error {
		if !sys.Catches(waiter.Process.Pid, syscall.SIGUSR2) {
			return errors.New("it is not seen to wait for SIGUSR2")
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
	if sys.Catches(waiter.Process.Pid, syscall.SIGUSR1) {
		t.Error("it is seen to wait for SIGUSR1")
	}
}
