package tuning

import (
	"io/fs"
	"path/filepath"

	"github.com/muster/muster/internal/program"
)

// ucxChoices reads the files that UCX does, for ranks in the folder dir. It returns nil if the library has no UCX, or if
// a file cannot be read.
func ucxChoices(root fs.FS, mpi program.Installation, dir string) *choices {
	if mpi.UCX == nil {
		return nil
	}
	folders := []string{"/etc/ucx", dir}
	for _, lib := range mpi.UCX {
		folders = append(folders, filepath.Join(lib, "../etc/ucx"))
	}
	for _, variable := range []string{"HOME", "UCX_CONFIG_DIR"} {
		if folder, isSet := mpi.Env.Lookup(variable); isSet {
			folders = append(folders, fromFolder(dir, folder))
		}
	}
	c := &choices{names: namesIn(mpi.Env)}
	for _, folder := range folders {
		keys, err := readKeys(root, filepath.Join(folder, "ucx.conf"))
		if err != nil {
			return nil
		}
		c.names = append(c.names, namesIn(keys)...)
	}
	return c
}
