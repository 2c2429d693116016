package msg

// A Marker is a file that a node has left in the checkpoint folder. Another node that sees it shares that folder.
type Marker struct {
	Name string
	Host string
}

// RemoveMarkers says that the markers whose names have that start are no longer needed.
type RemoveMarkers struct {
	Job    JobID
	Prefix string
}

// Reopen takes back a node's last [Fence] of a barrier, since one of the ranks in it has died and will come again.
type Reopen struct {
	Group
	Barrier string
}

// Revive starts a rank again. The node answers with [Started] or [LaunchFailed].
type Revive struct {
	Proc
}

func (RemoveMarkers) isOrder() {}
func (Reopen) isOrder()        {}
func (Revive) isOrder()        {}
