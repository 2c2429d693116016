// Package transport gives the ranks of package comm streams to each other: rings in shared memory within a node, and TCP
// between nodes. It finds a peer by its [Address], and has both sides prove that they belong to the job.
//
// Making a connection blocks. A [Link] never does, and is for one goroutine at a time; a [Poller] says when one needs a look.
package transport

// A Link is a stream to one peer.
type Link interface {
	// Write takes as much as it can of head and then body. A link that has broken takes nothing, and Read then says why.
	Write(head, body []byte) (taken int)
	// Read returns 0 if nothing has come, and an error once nothing more can.
	Read(into []byte) (int, error)
	// Peek returns some of what Read would, with no system call. If a peer can add to that meanwhile, it looks so many times.
	Peek(looks int) []byte
	// Discard takes the start of what Peek has returned.
	Discard(length int)

	// IsReady reports, with no system call, whether a Read or a Write that was cut short may get further now.
	IsReady() bool
	// Arm has the poller woken when that next becomes so. What has happened before it needs one more look.
	Arm()
	// Woken is for when the poller has named the link.
	Woken()
	// NeedsPoller reports whether IsReady learns of input only by Woken.
	NeedsPoller() bool
	Close()
}
