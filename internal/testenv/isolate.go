package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// MPI libraries choose network interfaces by themselves, and a faulty process manager leaves processes behind or
// kills the wrong ones. So the test binary runs three times over: as started; as process 1 of new namespaces, where
// it sets them up and reaps; and below that, for the tests. When process 1 ends, the kernel kills all that is left.

const (
	stageVariable = "MUSTER_TEST_STAGE"
	stageInit     = "init"
	stageTests    = "tests"

	// statusRefused is how process 1 says that it could not set up. No test binary exits with it.
	statusRefused = 77
)

// Isolated reports whether the tests have namespaces of their own.
func Isolated() bool {
	return os.Getenv(stageVariable) == stageTests
}

// isolate returns only in the process that is to run the tests.
func isolate() {
	switch os.Getenv(stageVariable) {
	case stageTests:
	case stageInit:
		os.Exit(beInit())
	default:
		fetchModules()
		status := runInit()
		if status != statusRefused {
			os.Exit(status)
		}
	}
}

// runInit starts process 1 in new namespaces, and returns its exit status.
func runInit() int {
	runtime.LockOSThread() // Pdeathsig follows the thread that forks.
	defer runtime.UnlockOSThread()
	first := again(stageInit)
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWIPC,
		Pdeathsig:  unix.SIGKILL,
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		// The user stays who they are, so that the tests meet an ordinary user's limits.
		first.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		first.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		first.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		first.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN}
	}
	if err := first.Start(); err != nil {
		return statusRefused
	}
	err := first.Wait()
	if first.ProcessState == nil {
		fatal(err)
	}
	return shellStatus(first.ProcessState.Sys().(syscall.WaitStatus))
}

// beInit is the work of process 1. It returns the exit status of the tests.
func beInit() int {
	runtime.LockOSThread() // Capabilities belong to a thread, and the tests inherit this one's.
	if err := setUpNamespaces(); err != nil {
		return statusRefused
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return statusRefused
	}
	tests := again(stageTests)
	if err := tests.Start(); err != nil {
		fatal(err)
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == tests.Process.Pid {
			return shellStatus(status)
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			fatal(os.NewSyscallError("wait4", err))
		}
	}
}

// again prepares another run of the test binary.
func again(stage string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		fatal(err)
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVariable+"="+stage)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func setUpNamespaces() error {
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is set outside new namespaces", stageVariable)
	}
	// Mounts are made private first, or the new /proc would spread to the host.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte("localhost")); err != nil {
		return err
	}
	return setUpLoopback()
}

func setUpLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)

	up, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	up.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, up); err != nil {
		return err
	}

	// Some MPI libraries call getaddrinfo in a way that finds nothing where 127.0.0.1 is the only address.
	second, err := unix.NewIfreq("lo:1")
	if err != nil {
		return err
	}
	if err := second.SetInet4Addr([]byte{127, 0, 0, 2}); err != nil {
		return err
	}
	return unix.IoctlIfreq(socket, unix.SIOCSIFADDR, second)
}
