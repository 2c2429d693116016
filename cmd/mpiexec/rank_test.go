package main_test

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// playRank is the program `rank FILE [ARG...]`, or `rank -e STATEMENT...`. It runs one statement a line, and fails at
// the first that does not hold. It shares no code with the product, so that the two cannot agree on a mistake.
//
// To speak PMI:
//
//	init                  connect by PMI_FD or PMI_PORT, and init; sets $rank, $size, $next (in a ring) and $kvs
//	> LINE                send a line
//	< FIELD...            read a reply that has each key=value and key!=value; key->name sets $name
//	put KEY VALUE         put in $kvs
//	get KEY VALUE         get from $kvs, and compare
//	refused LINE          send a line, and read a reply whose rc is not 0
//	spawn N PROGRAM ARG.. send a spawn block
//	barrier, finalize     send the request and read its reply
//	send "BYTES"          send a Go string literal, a byte at a time
//	flood N LINE          send a line N times without reading, and go on once the server has stopped taking them
//	dial, hangup          open a further connection to PMI_PORT; close the newest and go back to the one before
//	shutdown              send no more, and go on reading
//	dropped               the server closes the connection without having let it in
//	singleton             start `mpiexec -pmi_args` as an MPI library does, and take its call
//
// To be a process:
//
//	say TEXT              print a line
//	mark FILE             write our pid to a file
//	await FILE            wait for a file to hold a line
//	outlive FILE          wait for the process in that file to have been reaped
//	catch SIGNAL          from now on keep the signal for `caught`, which waits for one and prints its name
//	share OWN OTHER       make shared memory as MPICH 5 does, for this job and for another, and write the names to files
//	detach                start a session, as a daemon does
//	become UID            change user
//	exit N, hang          end, or never end
//	exec COMMAND          become a shell that runs the command, which the shell alone expands
//
// `N: STATEMENT` is for rank N only. `eventually STATEMENT` tries until it holds. `repeat N` runs the lines up to `end`
// with $i from 0. Variables are the environment's, $1 is the first ARG, ${3*ab} is ababab, and $$ is a dollar sign.
func playRank(args []string) error {
	if len(args) == 0 {
		return errors.New("no script")
	}
	r := &rank{signals: make(chan os.Signal, 4)}
	set("rank", os.Getenv("PMI_RANK"))
	set("size", os.Getenv("PMI_SIZE"))
	if args[0] == "-e" {
		return r.run(args[1:])
	}
	script, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	r.args = args
	return r.run(strings.Split(string(script), "\n"))
}

type rank struct {
	client
	args    []string
	signals chan os.Signal
}

func (r *rank) run(lines []string) error {
	for at := 0; at < len(lines); at++ {
		line := strings.TrimLeft(lines[at], "\t ")
		isMine := true
		if who, rest, found := strings.Cut(line, ": "); found && strings.Trim(who, "0123456789") == "" {
			line, isMine = rest, who == os.Getenv("rank")
		}
		var err error
		if count, isLoop := strings.CutPrefix(line, "repeat "); isLoop {
			body := lines[at+1:]
			body = body[:slices.Index(body, "end")]
			at += len(body) + 1
			for i := 0; isMine && err == nil && i < number(r.expand(count)); i++ {
				set("i", strconv.Itoa(i))
				err = r.run(body)
			}
		} else if isMine && line != "" && line[0] != '#' {
			err = r.do(line)
		}
		if err != nil {
			return fmt.Errorf("rank %s at %.80q: %w", os.Getenv("rank"), line, err)
		}
	}
	return nil
}

func (r *rank) do(statement string) error {
	verb, raw, _ := strings.Cut(statement, " ")
	text := r.expand(raw)
	switch verb {
	case "eventually":
		return eventually(func() error { return r.do(raw) })
	case "say":
		_, err := fmt.Println(text)
		return err
	case "mark":
		return os.WriteFile(text, fmt.Appendln(nil, os.Getpid()), 0o666)
	case "await":
		_, err := awaitFile(text)
		return err
	case "outlive":
		return outlive(text)
	case "catch":
		signal.Notify(r.signals, unix.SignalNum("SIG"+text))
	case "caught":
		_, err := fmt.Println("caught", unix.SignalName((<-r.signals).(syscall.Signal)))
		return err
	case "share":
		return share(strings.Fields(text))
	case "detach":
		_, err := syscall.Setsid()
		return err
	case "become":
		return syscall.Setuid(number(text))
	case "exit":
		os.Exit(number(text))
	case "hang":
		time.Sleep(10 * patience)
	case "exec":
		return syscall.Exec("/bin/sh", []string{"sh", "-c", raw}, os.Environ())
	default:
		return r.speak(verb, text)
	}
	return nil
}

func (r *rank) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if count, unit, found := strings.Cut(name, "*"); found {
			return strings.Repeat(unit, number(count))
		}
		if n, err := strconv.Atoi(name); err == nil && n < len(r.args) {
			return r.args[n]
		}
		if name == "$" {
			return name
		}
		return os.Getenv(name)
	})
}

func share(files []string) error {
	for i, file := range files {
		hash := fnv.New32a()
		hash.Write([]byte(os.Getenv("kvs") + strings.Repeat("x", i)))
		name := fmt.Sprintf("/dev/shm/mpich_shm_%x_0", hash.Sum32())
		if err := errors.Join(os.WriteFile(name, nil, 0o600), os.WriteFile(file, fmt.Appendln(nil, name), 0o666)); err != nil {
			return err
		}
	}
	return nil
}

func outlive(pidFile string) error {
	pid, err := awaitFile(pidFile)
	if err != nil {
		return err
	}
	return eventually(func() error {
		if syscall.Kill(number(pid), 0) == nil {
			return fmt.Errorf("process %s lives on", pid)
		}
		return nil
	})
}

// number and set panic, because only a mistake in a script makes them fail.
func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err)
	}
	return n
}

func set(name, value string) {
	if err := os.Setenv(name, value); err != nil {
		panic(err)
	}
}
