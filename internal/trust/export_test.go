package trust

// OwnerByTable is what PeerUID falls back on.
var OwnerByTable = ownerByTable
