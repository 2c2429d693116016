package ssh

import (
	"os"
	"os/exec"
	"slices"

	"github.com/muster/muster/internal/sys"
)

// canPrompt reports whether a person, or the program that the user has named for it, can answer ssh.
func canPrompt() bool {
	return sys.IsInForeground() || os.Getenv("SSH_ASKPASS") != "" && os.Getenv("SSH_ASKPASS_REQUIRE") == "force"
}

// hasDisplay reports whether an ssh that has no terminal may open a window for a question.
func hasDisplay() bool { return os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "" }

// watchQuestions returns a function, to be called once, that reports whether ssh may have asked something meanwhile.
// ssh reads each answer from the terminal, or runs a program for it. Another process's doing so counts too, which only
// makes one more login wait for its turn.
func watchQuestions() (wasAsked func() bool) {
	sources := []string{sys.ControllingTerminal, "/usr/bin/ssh-askpass", "/usr/libexec/openssh/ssh-askpass", "/usr/libexec/ssh/ssh-askpass"}
	if program, err := exec.LookPath(os.Getenv("SSH_ASKPASS")); err == nil {
		sources = append(sources, program)
	}
	watch, err := sys.WatchReads(sources...)
	if err != nil {
		return func() bool { return true }
	}
	return watch.Stop
}

// isPrompting reports whether a process or one below it, such as a jump host's ssh, has the terminal open.
// ssh has it open only while it waits for an answer.
func isPrompting(pid int) bool {
	for _, file := range sys.OpenFiles(pid) {
		if file == sys.ControllingTerminal {
			return true
		}
	}
	return slices.ContainsFunc(sys.Children(pid), isPrompting)
}
