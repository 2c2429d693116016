package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A process is a live entry of /proc.
type process struct {
	pid, parent int
	args        []string
}

// remains lists the processes of a script, which are those whose working directory is in its $WORK.
func (s *session) remains() []process {
	var found []process
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, dir := range dirs {
		read := func(name string) string {
			data, _ := os.ReadFile(filepath.Join(dir, name)) // a process may end, or be someone else's
			return string(data)
		}
		if cwd, _ := os.Readlink(filepath.Join(dir, "cwd")); !strings.HasPrefix(cwd+"/", s.work+"/") {
			continue
		}
		p := process{args: strings.Split(read("cmdline"), "\x00")}
		p.pid, _ = strconv.Atoi(filepath.Base(dir))
		_, rest, _ := strings.Cut(read("status"), "\nPPid:")
		if _, err := fmt.Sscan(rest, &p.parent); err == nil {
			found = append(found, p)
		}
	}
	return found
}

func killAll(processes []process) {
	for _, p := range processes {
		_ = syscall.Kill(p.pid, syscall.SIGKILL) // it may have ended by itself
	}
}

// tcpListeners returns the local address of each listening socket that a process holds.
func tcpListeners(pid int) ([]string, error) {
	const address, state, inode, listening = 1, 3, 9, "0A"
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	if len(links) == 0 {
		return nil, fmt.Errorf("cannot see the descriptors of process %d", pid)
	}
	held := map[string]bool{}
	for _, link := range links {
		target, _ := os.Readlink(link) // it may have been closed
		held[target] = true
	}
	var addresses []string
	tables, _ := filepath.Glob("/proc/net/tcp*")
	for _, table := range tables {
		text, err := os.ReadFile(table)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			if row := strings.Fields(line); row[state] == listening && held["socket:["+row[inode]+"]"] {
				addresses = append(addresses, row[address])
			}
		}
	}
	return addresses, nil
}
