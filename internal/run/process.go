package run

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// closeOuterConnection keeps the ranks from inheriting the PMI connection of a job that mpiexec is itself a rank of.
func closeOuterConnection() {
	var stat unix.Stat_t
	fd, err := strconv.Atoi(os.Getenv("PMI_FD"))
	if err == nil && fd > unix.Stderr && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
		unix.CloseOnExec(fd)
	}
}
