package ssh

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/internal/spec"
)

// remoteCommand is one plain word, so it means the same to sh, csh, fish and a launcher that uses no shell.
// The script follows on its stdin.
const remoteCommand = "/bin/sh"

type prompting bool

const (
	withPrompts    prompting = true
	withoutPrompts prompting = false
)

// loginCommand returns the words that run remoteCommand on a host.
func loginCommand(cluster spec.Cluster, host spec.Host, prompts prompting) ([]string, error) {
	address := cmp.Or(host.Address, host.Name)
	if strings.HasPrefix(address, "-") || strings.HasPrefix(host.User, "-") {
		return nil, fmt.Errorf("a name that starts with %q would pass for an option", "-")
	}
	if host.User != "" && (cluster.Launcher == "lsf" || cluster.Launcher == "sge") {
		return nil, launch.NoLoginName(cluster.Launcher)
	}
	var program string
	var options []string
	switch cluster.Launcher {
	case "rsh":
		program = "rsh"
		if host.User != "" {
			options = []string{"-l", host.User}
		}
	case "lsf": // without -n, which would cut off stdin
		program = filepath.Join(os.Getenv("LSF_BINDIR"), "blaunch")
	case "sge":
		program = "qrsh"
		options = []string{"-inherit", "-V"}
		if root, arch := os.Getenv("SGE_ROOT"), os.Getenv("ARC"); root != "" && arch != "" {
			program = filepath.Join(root, "bin", arch, program)
		}
	default:
		program = "ssh"
		options = sshOptions(cluster, prompts)
		if host.User != "" {
			address = host.User + "@" + address
		}
	}
	first, given := []string{cmp.Or(cluster.Exec, program)}, cluster.Args
	if isOpenSSH(cluster) { // its stderr is shown only to explain a failure, and is what tells one kind from another
		first = append(first, "-oLogLevel=INFO")
		given = slices.DeleteFunc(slices.Clone(given), func(word string) bool { return word == "-q" })
	}
	// ssh keeps the first value of each -o, so the user's go before our others.
	return slices.Concat(first, given, options, []string{address}, wrapperWords(cluster), []string{remoteCommand}), nil
}

// wrapperWords quotes them for the shell that ssh and its like give their words to.
func wrapperWords(cluster spec.Cluster) (words []string) {
	for _, word := range cluster.Wrapper {
		words = append(words, shell.Word(word))
	}
	return words
}

// isOpenSSH reports false for a stand-in with another name: those are written for Hydra, which gives them only -x or -X.
func isOpenSSH(cluster spec.Cluster) bool {
	return cmp.Or(cluster.Launcher, "ssh") == "ssh" && filepath.Base(cmp.Or(cluster.Exec, "ssh")) == "ssh"
}

func sshOptions(cluster spec.Cluster, prompts prompting) []string {
	options := []string{"-x"}
	if cluster.X11 != nil && *cluster.X11 {
		options = []string{"-X"}
	}
	if !isOpenSSH(cluster) {
		return options
	}
	// These undo what a user's ssh_config may say for the sake of interactive logins.
	options = append(options,
		"-T", "-oEscapeChar=none",
		"-oControlMaster=no", // use a master that runs, but start none: it would outlive the job
		"-oExitOnForwardFailure=no",
		"-oIgnoreUnknown=*", // for OpenSSH before 8.7; a list would replace the user's own
		"-oRemoteCommand=none", "-oSessionType=default", "-oStdinNull=no", "-oForkAfterAuthentication=no",
	)
	if prompts == withoutPrompts {
		options = append(options, "-oBatchMode=yes")
	}
	return options
}
