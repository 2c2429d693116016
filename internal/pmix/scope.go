package pmix

import "bytes"

// libpmix takes it that one server has all the ranks of a host. So what they put for their neighbours, such as where their
// shared memory is, never leaves that server, and no call lets another server take it in. Where a host has several, the
// relay turns that local scope into the global one, which fences carry.

const globalScope = 3

// A commit's body starts with the command and the first scope, each after a count of 1. The local scope is always the first.
var localCommits = [][]byte{
	{0, 0, 0, 1, 2, 0, 0, 0, 1, 1}, // up to PMIx 3
	{2, 2, 2, 1},                   // from PMIx 4 on, which packs its numbers
}

// widenScope changes the scope of a commit that it recognizes, and leaves any other request as it is.
func widenScope(request *message) {
	for _, commit := range localCommits {
		if bytes.HasPrefix(request.body(), commit) {
			request.body()[len(commit)-1] = globalScope
		}
	}
}
