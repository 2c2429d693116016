package program

import "strings"

// LibpmixName is the file name of OpenPMIx's library.
const LibpmixName = "libpmix.so.2"

const (
	openMPIName = "libmpi.so.40"      // Open MPI has had this one since version 3.
	orteName    = "libopen-rte.so.40" // This one belongs to the launcher of Open MPI 4.
)

// A Protocol is how an MPI library talks to its launcher.
type Protocol int

// These are the protocols that Muster serves.
const (
	PMI Protocol = iota
	PMIx
)

// A library is what Muster knows of one kind of MPI library.
type library struct {
	// files are the starts of the file names that programs link it by. Several kinds have the same.
	files []string
	// ownName is the file name that no other kind has, or "".
	ownName string
	// core is the start of the name of a file that this kind's own file links, and that tells it from the others, or "".
	core string
	// need is its need for PMIx. A library with none speaks PMI.
	need Need
	// leftovers returns the patterns of the files that a killed rank of a group leaves in /dev/shm. It is nil if none is known.
	leftovers func(group string) []string
}

// libraries is the one table of MPI libraries. Support for another starts with a row here.
var libraries = [...]library{
	{ // MPICH, and those that derive from it, such as MVAPICH. The files are those of MPICH 5.
		files:     []string{"libmpi.so", "libmpich.so"},
		leftovers: filesOfMPICH,
	},
	{ // Intel MPI. Its choice of a client is the subject of intel.go.
		files: []string{"libmpi.so"},
	},
	{ // An MPICH that is built on libpmix, as Ubuntu 24.04's is. It has the first row's files too.
		files: []string{"libmpi.so", "libmpich.so"},
		core:  LibpmixName,
		need:  OnLibpmix,
	},
	{ // Open MPI.
		files:     []string{"libmpi.so"},
		ownName:   openMPIName,
		core:      "libopen-pal.so",
		need:      OpenMPI,
		leftovers: filesOfOpenMPI,
	},
}

func (l library) protocol() Protocol {
	if l.need == NoKnownNeed {
		return PMI
	}
	return PMIx
}

// isMPI reports whether a file name is that of an MPI library of any kind.
func isMPI(name string) bool {
	for _, l := range libraries {
		for _, start := range l.files {
			if strings.HasPrefix(name, start) {
				return true
			}
		}
	}
	return false
}

// needShownBy returns the need for PMIx that a library's file name shows. A core counts only beneath an MPI library: a
// program that links libpmix for itself need not be an MPI program.
func needShownBy(name string, beneathMPI bool) Need {
	for _, l := range libraries {
		isOwnName := l.ownName != "" && name == l.ownName
		isCore := l.core != "" && strings.HasPrefix(name, l.core)
		if isOwnName || (isCore && beneathMPI) {
			return l.need
		}
	}
	return NoKnownNeed
}

// LeftoverFiles returns the patterns of the files in /dev/shm that a killed rank leaves behind, for the MPI libraries that
// speak a protocol. The group is named as that protocol names it: by its key-value space in PMI, and by its namespace in PMIx.
func LeftoverFiles(protocol Protocol, group string) []string {
	var patterns []string
	for _, l := range libraries {
		if l.protocol() == protocol && l.leftovers != nil {
			patterns = append(patterns, l.leftovers(group)...)
		}
	}
	return patterns
}
