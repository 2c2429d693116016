package msg

// MaxUnreadKeys is how many bytes from a pane are kept for a rank that does not read them.
const MaxUnreadKeys = 1 << 20

// A Pane describes where the terminal of a rank of the first group is shown. That terminal is the rank's stdin, stdout
// and stderr, and what the rank writes to it is reported as [Stdout].
type Pane struct {
	Rank          int
	Rows, Columns int
	Term          string // for the variable TERM
}

// Keys are what has been typed in a rank's pane.
type Keys struct {
	Rank int
	Data []byte
}

// ResizePane gives the new size of a rank's pane.
type ResizePane struct {
	Rank          int
	Rows, Columns int
}

func (Keys) isOrder()       {}
func (ResizePane) isOrder() {}
