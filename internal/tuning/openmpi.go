package tuning

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/program"
)

const (
	mcaPrefix = "OMPI_MCA_"
	siteFile  = "openmpi-mca-params.conf" // Every installation comes with one.

	// otherFiles are the variables that have Open MPI read files that Muster does not.
	otherFiles = "OPAL_SYSCONFDIR OPAL_DESTDIR OMPI_MCA_mca_param_files OMPI_MCA_mca_base_param_* " +
		"OMPI_MCA_mca_base_envar_file_prefix OMPI_MCA_mca_base_override_param_file"

	// fabricComponents are those that Open MPI has no use for on a plain host.
	fabricComponents = "ofi openib psm psm2 uct ucx usnic"
)

// openMPIChoices reads the files that Open MPI does. It returns nil for another library, and if those files are in doubt.
func openMPIChoices(root fs.FS, mpi program.Installation, dir string) *choices {
	folder := siteFolder(root, mpi)
	if folder == "" {
		return nil
	}
	c := &choices{exclusions: map[string][]string{}}
	for _, name := range namesIn(mpi.Env) {
		if key, isMCA := strings.CutPrefix(name, mcaPrefix); isMCA {
			name = variableOf(key)
		}
		c.names = append(c.names, name)
	}
	site := filepath.Join(folder, siteFile)
	files := []string{site, filepath.Join(folder, "openmpi-mca-params-override.conf")}
	if home, isSet := mpi.Env.Lookup("HOME"); isSet {
		files = append(files, filepath.Join(fromFolder(dir, home), ".openmpi/mca-params.conf"))
	}
	for _, file := range files {
		keys, err := readKeys(root, file)
		if err != nil {
			return nil
		}
		for _, entry := range keys {
			key, value, _ := strings.Cut(entry, "=")
			name := variableOf(key)
			if file == site && excludesOnlyFabrics(value) && c.exclusions[name] == nil {
				c.exclusions[name] = excludedBy(value)
			} else {
				c.names = append(c.names, name)
			}
		}
	}
	if c.hasAny(otherFiles) {
		return nil
	}
	return c
}

// siteFolder returns the folder of an Open MPI's own settings, or "" if it is not found.
func siteFolder(root fs.FS, mpi program.Installation) string {
	if !mpi.IsOpenMPI {
		return ""
	}
	lib := filepath.Dir(mpi.Library)
	prefix := filepath.Dir(lib)
	if moved, isSet := mpi.Env.Lookup("OPAL_PREFIX"); isSet && filepath.Clean(moved) != prefix {
		return ""
	}
	folder := filepath.Join(prefix, "etc")
	if strings.HasPrefix(lib, "/usr/lib/") && strings.Contains(lib, "-linux-gnu") { // Debian and Ubuntu put it there.
		folder = "/etc/openmpi"
	}
	if _, err := fs.Stat(root, inTree(filepath.Join(folder, siteFile))); err != nil {
		return ""
	}
	return folder
}

// variableOf returns the variable for a key, which Open MPI takes with or without the name of its project.
func variableOf(key string) string {
	return mcaPrefix + strings.TrimPrefix(strings.TrimPrefix(key, "opal_"), "ompi_")
}

func excludesOnlyFabrics(list string) bool {
	components := excludedBy(list)
	isOther := func(component string) bool { return !slices.Contains(strings.Fields(fabricComponents), component) }
	return components != nil && !slices.ContainsFunc(components, isOther)
}
