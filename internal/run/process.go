package run

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/job"
)

// closeOuterConnection keeps the ranks from inheriting the PMI connection of a job that mpiexec is itself a rank of.
func closeOuterConnection() {
	var stat unix.Stat_t
	fd, err := strconv.Atoi(os.Getenv("PMI_FD"))
	if err == nil && fd > unix.Stderr && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
		unix.CloseOnExec(fd)
	}
}

// catchSignals passes signals to the job until the function that it returns is called.
func (r *run) catchSignals() (stop func()) {
	caught := make(chan os.Signal, 16)
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup, and then the ranks ignore it too
			signal.Notify(caught, s)
		}
	}
	finished := make(chan struct{})
	var relay errgroup.Group
	relay.Go(func() error {
		for {
			select {
			case s := <-caught:
				r.loop.Post(func() { r.step(job.Signalled{Signal: s.(syscall.Signal)}) })
			case <-finished:
				return nil
			}
		}
	})
	return func() {
		close(finished)
		_ = relay.Wait() // it has no error to give
	}
}
