package ssh

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// controllingTerminal is where ssh asks its questions, whatever its standard streams are.
const controllingTerminal = "/dev/tty"

type terminalPlace int

const (
	noTerminal terminalPlace = iota
	inForeground
	inBackground
)

func placeAtTerminal() terminalPlace {
	terminal, err := unix.Open(controllingTerminal, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return noTerminal
	}
	defer unix.Close(terminal)
	if group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP); err != nil || int(group) != unix.Getpgrp() {
		return inBackground
	}
	return inForeground
}

// canPrompt reports whether a person, or the program that the user has named for it, can answer ssh.
func canPrompt() bool {
	return placeAtTerminal() == inForeground || os.Getenv("SSH_ASKPASS") != "" && os.Getenv("SSH_ASKPASS_REQUIRE") == "force"
}

// isPrompting reports whether a process or one below it, such as a jump host's ssh, has the terminal open.
// ssh has it open only while it waits for an answer.
func isPrompting(pid int) bool {
	for _, file := range sys.OpenFiles(pid) {
		if file == controllingTerminal {
			return true
		}
	}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)) // a process that is gone has none
	for word := range strings.FieldsSeq(string(children)) {
		if child, err := strconv.Atoi(word); err == nil && isPrompting(child) {
			return true
		}
	}
	return false
}
