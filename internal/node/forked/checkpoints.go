package forked

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

// prepareCheckpoints makes the folder, and sees that ranks that have moved here will find in it what they have saved.
// It blocks.
func prepareCheckpoints(dir string, launch msg.Launch) error {
	if dir == "" {
		return nil
	}
	for _, proof := range launch.Proofs {
		if _, err := os.Stat(filepath.Join(dir, proof.Name)); err != nil {
			return fmt.Errorf("the checkpoint directory %s is not shared with %s, so that host's ranks cannot move here", dir, proof.Host)
		}
	}
	err := cmp.Or(os.MkdirAll(dir, 0o777), sys.CheckWritable(dir))
	if err == nil && launch.Marker != "" {
		err = leaveMarker(filepath.Join(dir, launch.Marker))
	}
	if err != nil {
		return fmt.Errorf("cannot use the checkpoint directory %s: %w", dir, err)
	}
	return nil
}

// leaveMarker never opens what is there, which may be a link or a pipe of another user who can write to the folder.
func leaveMarker(name string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) { // An earlier attempt has left it.
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// RemoveMarkers removes a job's markers from its checkpoint folder. It blocks.
func RemoveMarkers(dir, prefix string) {
	entries, _ := os.ReadDir(dir) // This host may never have made it.
	for _, entry := range entries {
		if prefix != "" && strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // Another host may have been quicker.
		}
	}
}
