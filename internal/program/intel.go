package program

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
)

// intelClient is the variable that has Intel MPI load a PMI library in place of its own client.
const intelClient = "I_MPI_PMI_LIBRARY"

func tellsIntelToUsePMIx(env spec.Env) bool {
	protocol, _ := env.Lookup("I_MPI_PMI")
	library, _ := env.Lookup(intelClient)
	return strings.EqualFold(protocol, "pmix") || strings.HasPrefix(filepath.Base(library), "libpmix")
}

// withoutForeignClient returns an app's environment less an inherited I_MPI_PMI_LIBRARY that is meant for another launcher.
// Sites set it for srun, and Slurm's libpmi cannot talk to Muster. Intel's own launcher removes the variable too.
func withoutForeignClient(app spec.App) spec.Env {
	library, isSet := app.Env.Lookup(intelClient)
	if !isSet || slices.Contains(app.Given, intelClient) || tellsIntelToUsePMIx(app.Env) {
		return app.Env
	}
	if !strings.Contains(library, "/") {
		library = findLibrary(library, newLinker(app).folders)
	} else if !filepath.IsAbs(library) {
		library = filepath.Join(app.Dir, library)
	}
	if isMustersClient(library) {
		return app.Env
	}
	return app.Env.Without(func(name string) bool { return name == intelClient })
}

// isMustersClient knows libpmi and libpmi2 by a key that only they ask for.
func isMustersClient(library string) bool {
	const largest = 4 << 20 // They are far smaller, even with debugging information.
	file, err := os.OpenFile(library, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return false
	}
	code, _ := io.ReadAll(io.LimitReader(file, largest)) // What cannot be read is of no use to a rank either.
	return bytes.Contains(code, []byte("PMI_muster_mapping"))
}
