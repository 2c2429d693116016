package spec

// A Vendor is a maker of GPUs. Each has a runtime that numbers the devices in its own way.
type Vendor int

// These are the vendors, in the order in which a host with several is taken for one's.
const (
	NVIDIA Vendor = iota
	AMD
	Intel
)

// A GPU is a device that this process may use.
type GPU struct {
	Vendor     Vendor
	Model      string // Model is known only for NVIDIA's.
	UUID       string // UUID starts with GPU-, and is "" if it is unknown.
	Integrated bool   // It is part of a processor, and not a card.
	Tiles      int    // Tiles counts the parts of an Intel card that can pass for devices. It is 0 for other vendors.
	CPUs       []int  // CPUs are those nearest to it, ascending. They are nil if Linux does not say.
}
