package main_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/sys"
)

// A client is the half of a scripted rank that speaks PMI. See playRank for its statements.
type client struct {
	*connection
}

type connection struct {
	io.WriteCloser
	replies *bufio.Reader
	earlier *connection
}

func (c *client) speak(verb, text string) error {
	first, rest, _ := strings.Cut(text, " ")
	switch verb {
	case "init":
		return c.init()
	case ">":
		c.send(text + "\n")
	case "<":
		return c.expect(text)
	case "put":
		return c.ask("cmd=put kvsname="+os.Getenv("kvs")+" key="+first+" value="+rest, "cmd=put_result rc=0")
	case "get":
		return c.ask("cmd=get kvsname="+os.Getenv("kvs")+" key="+first, "cmd=get_result rc=0 value="+rest)
	case "refused":
		return c.ask(text, "rc!=0")
	case "spawn":
		c.send(spawnBlock(first, strings.Fields(rest)))
	case "barrier":
		return c.ask("cmd=barrier_in", "cmd=barrier_out rc=0")
	case "finalize":
		return c.ask("cmd=finalize", "cmd=finalize_ack rc=0")
	case "send":
		return c.trickle(text)
	case "flood":
		return c.flood(number(first), rest+"\n")
	case "dial":
		return c.dial()
	case "hangup":
		closing := c.connection
		c.connection = c.earlier
		return closing.Close()
	case "shutdown":
		_, err := sys.OnDescriptor(c.WriteCloser.(syscall.Conn), func(fd int) (bool, error) { return true, syscall.Shutdown(fd, syscall.SHUT_WR) })
		return err
	case "dropped":
		// A reset is as good as an end of file.
		if last, _ := io.ReadAll(c.replies); strings.Contains(string(last), "cmd=set") {
			return fmt.Errorf("the server let us in: %q", last)
		}
	case "singleton":
		return c.startServer()
	default:
		return errors.New("no such statement")
	}
	return nil
}

func (c *client) use(stream io.ReadWriteCloser) {
	c.connection = &connection{stream, bufio.NewReader(stream), c.connection}
}

func (c *client) init() error {
	if c.connection == nil {
		if err := c.connect(); err != nil {
			return err
		}
	}
	set("next", strconv.Itoa((number(os.Getenv("rank"))+1)%number(os.Getenv("size"))))
	if err := c.ask("cmd=init pmi_version=1 pmi_subversion=1", "cmd=response_to_init pmi_version=1 rc=0"); err != nil {
		return err
	}
	return c.ask("cmd=get_my_kvsname", "cmd=my_kvsname rc=0 kvsname->kvs")
}

func (c *client) connect() error {
	if fd := os.Getenv("PMI_FD"); fd != "" {
		c.use(os.NewFile(uintptr(number(fd)), "PMI_FD"))
		return nil
	}
	if err := c.dial(); err != nil {
		return err
	}
	return c.ask("cmd=initack pmiid="+os.Getenv("PMI_ID"), "cmd=initack", "cmd=set size->size", "cmd=set rank->rank", "cmd=set debug=0")
}

func (c *client) dial() error {
	conn, err := net.Dial("tcp4", os.Getenv("PMI_PORT"))
	if err == nil {
		c.use(conn)
	}
	return err
}

func (c *client) startServer() error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	server := exec.Command("mpiexec", "-pmi_args", port, "default_interface", "default_key", strconv.Itoa(os.Getpid()))
	server.Stdout, server.Stderr = os.Stdout, os.Stderr
	if err := server.Start(); err != nil {
		return err
	}
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	c.use(conn)
	set("rank", "0")
	set("size", "1")
	return nil
}

// send leaves a broken connection for the next read to find, since the server may rightly close it in mid-request.
func (c *client) send(text string) {
	_, _ = io.WriteString(c, text)
}

func (c *client) trickle(literal string) error {
	text, err := strconv.Unquote(literal)
	for i := range len(text) {
		c.send(text[i : i+1])
	}
	return err
}

func (c *client) flood(count int, line string) error {
	// That a writer is blocked shows only as a lull. A busy machine can fake one, which makes the check weaker but never false.
	const lull = 250 * time.Millisecond
	progress := make(chan struct{}, count)
	go func() {
		for range count {
			c.send(line)
			progress <- struct{}{}
		}
	}()
	for range count {
		select {
		case <-progress:
		case <-time.After(lull):
			return nil
		}
	}
	return errors.New("the server took every request, though no reply was read")
}

func (c *client) ask(request string, replies ...string) error {
	c.send(request + "\n")
	for _, pattern := range replies {
		if err := c.expect(pattern); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) expect(pattern string) error {
	reply, err := c.replies.ReadString('\n')
	if err != nil {
		return err
	}
	got := map[string]string{}
	for _, field := range fields(strings.TrimSuffix(reply, "\n")) {
		key, value, _ := strings.Cut(field, "=")
		got[key] = value
	}
	for _, field := range fields(pattern) {
		if !strings.HasPrefix(reply, "cmd=") || !matches(got, field) {
			return fmt.Errorf("got %.200q, want %.200q", reply, field)
		}
	}
	return nil
}

func matches(reply map[string]string, field string) bool {
	key, want, isComparison := strings.Cut(field, "=")
	if !isComparison {
		key, name, _ := strings.Cut(field, "->")
		value, found := reply[key]
		set(name, value)
		return found
	}
	key, negated := strings.CutSuffix(key, "!")
	value, found := reply[key]
	return found && (value == want) != negated
}

// fields splits a line at its spaces, but for a stored value, which comes last and may hold any.
func fields(line string) []string {
	words := strings.Split(line, " ")
	for i, word := range words {
		if strings.HasPrefix(word, "value=") || strings.HasPrefix(word, "val=") {
			return append(words[:i:i], strings.Join(words[i:], " "))
		}
	}
	return words
}

func spawnBlock(count string, command []string) string {
	lines := []string{"mcmd=spawn", "nprocs=" + count, "execname=" + command[0], "totspawns=1", "spawnssofar=1"}
	for i, arg := range command[1:] {
		lines = append(lines, fmt.Sprintf("arg%d=%s", i+1, arg))
	}
	lines = append(lines, fmt.Sprint("argcnt=", len(command)-1), "preput_num=0", "info_num=0", "endcmd\n")
	return strings.Join(lines, "\n")
}
