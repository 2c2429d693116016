package ssh

import (
	"os"
	"slices"

	"github.com/muster/muster/internal/sys"
)

// canPrompt reports whether a person, or the program that the user has named for it, can answer ssh.
func canPrompt() bool {
	return sys.IsInForeground() || os.Getenv("SSH_ASKPASS") != "" && os.Getenv("SSH_ASKPASS_REQUIRE") == "force"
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
