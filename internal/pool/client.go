package pool

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// longWait is how long a job waits before it tells a terminal why.
const longWait = 2 * time.Second

var errPoolEnded = errors.New("the pool has ended")

// A Client is a job that has found its pool. Its methods block, and are for before the loop runs.
type Client struct {
	socket    string
	held      int // a second descriptor of the connection, which stays open to the process's end
	link      *link.Link
	types     link.Types
	directory directory
	granted   Granted
}

// Dial takes the value of [spec.PoolVariable]. It returns nil for a rank's mpiexec that cannot reach the pool, as from a
// container. That shares its parent's slots by running where it is.
func Dial(address string) (*Client, error) {
	name, parentText, isInRank := strings.Cut(address, "/")
	parent, _ := strconv.Atoi(parentText) // Anything else names no job.
	socket, err := sys.DialAbstract(name)
	if err != nil && isInRank {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s names a pool that has ended, or is not on this host; unset it to run without", spec.PoolVariable)
	}
	if _, err := sys.OwnUsersPeer(socket); err != nil {
		sys.Close(socket)
		return nil, fmt.Errorf("%s names the pool of another user; unset it to run without", spec.PoolVariable)
	}
	c := &Client{socket: name, types: linkTypes()}
	c.held, err = sys.Duplicate(socket)
	if err == nil {
		err = c.greet(os.NewFile(uintptr(socket), "pool"), Hello{Parent: ledger.ID(parent), Stderr: stderrName()})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the pool: %w", err)
	}
	return c, nil
}

func (c *Client) greet(socket *os.File, hello Hello) (err error) {
	c.link, err = openLink(socket)
	if err != nil {
		return err
	}
	if err := c.link.Write(hello); err != nil {
		return err
	}
	answer, _ := c.link.Read(c.types)
	welcome, isWelcome := answer.(Welcome)
	if !isWelcome {
		return errors.New("it has ended")
	}
	if len(welcome.Hosts) == 0 {
		return errors.New("it has lost all its hosts")
	}
	c.directory, err = newDirectory(welcome)
	return err
}

// Pool returns what the job may use.
func (c *Client) Pool() spec.Pool { return c.directory.Pool }

// CountParts answers a census from what the pool has found at its start. It returns nil if that does not tell.
func (c *Client) CountParts(hosts []spec.Host, question spec.Census) (counts []int) {
	for _, host := range hosts {
		at, err := c.directory.find(host.Name)
		if err != nil { // The job will be refused, and must not log in there first.
			return make([]int, len(hosts))
		}
		counts = append(counts, c.directory.Offers[at].Parts[question.Part])
	}
	if slices.Contains(counts, 0) || question.Within.Narrows() {
		return nil
	}
	return counts
}

// Held returns the descriptor that the job's keepers are to hold.
func (c *Client) Held() int { return c.held }

// LeaseOn returns what the job has been granted on the host of a node, or nil.
func (c *Client) LeaseOn(host spec.Host) *spec.Lease {
	return c.directory.leaseOn(host, c.granted.Grant)
}

// Await waits for the job's slots, and returns the job as it runs on them. Say is nil unless a user is watching.
// The error may be a [Refused].
func (c *Client) Await(what spec.Job, say func(line string)) (spec.Job, error) {
	d, err := c.directory.demandOf(what)
	if err != nil {
		return what, err
	}
	if err := c.link.Write(Ask{Request: d.request, Command: what.Apps[0].Args}); err != nil {
		return what, errPoolEnded
	}
	if c.granted, err = c.awaitAnswer(say); err != nil {
		return what, err
	}
	what = d.settle(c.granted.Grant)
	address := fmt.Sprint(c.socket, "/", c.granted.ID)
	what.Apps = spec.WithEnvs(what.Apps, func(app spec.App) spec.Env { return app.Env.With(spec.PoolVariable, address) })
	return what, nil
}

func (c *Client) awaitAnswer(say func(line string)) (Granted, error) {
	if say != nil {
		asked := make(chan struct{})
		timer := time.AfterFunc(longWait, func() {
			_ = c.link.Write(Why{}) // The read meets the same fault.
			close(asked)
		})
		defer func() {
			if !timer.Stop() {
				<-asked
			}
		}()
	}
	for {
		answer, _ := c.link.Read(c.types)
		switch answer := answer.(type) {
		case Granted:
			return answer, nil
		case Refused:
			return Granted{}, answer
		case Because:
			say(answer.Text)
		default:
			return Granted{}, errPoolEnded
		}
	}
}

// Preview is Await for a pool in which all is free. It asks for nothing.
func (c *Client) Preview(what spec.Job) (spec.Job, error) {
	d, err := c.directory.demandOf(what)
	if err != nil {
		return what, err
	}
	empty := c.directory.emptyLedger()
	grant, _, refusal := empty.Borrow(empty.NewID(), d.request)
	if refusal != "" {
		return what, errors.New(refusal)
	}
	c.granted.Grant = grant
	return d.settle(grant), nil
}
