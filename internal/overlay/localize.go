package overlay

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/spec"
)

// An Origin is what a node on another host needs to know of mpiexec's own.
type Origin struct {
	Dir           string   // its working directory; empty for that of the login
	Inherited     spec.Env // those of its variables that describe its host
	CanSendHelper bool     // it has a PMIx helper, and may ship it
}

// FindOrigin describes this process. It may block.
func FindOrigin(what spec.Job) Origin {
	origin := Origin{
		Inherited:     hostVariables(os.Environ(), what.Node.Scheduler),
		CanSendHelper: !what.Cluster.NoShip && pmix.FindHelper(false) != "",
	}
	if !what.Cluster.Hybrid {
		origin.Dir, _ = os.Getwd() // One that has been removed is no use on another host either.
	}
	return origin
}

// describesHost reports whether the value that mpiexec has inherited for a variable would be wrong on another host.
func describesHost(name, scheduler string) bool {
	switch {
	case name == "DISPLAY", name == "XAUTHORITY", strings.HasPrefix(name, "SSH_"):
		return true
	case scheduler == "":
		return false
	case scheduler == "sge" && (name == "TMP" || name == "QUEUE"):
		return true
	case scheduler == "lsf" && (strings.HasPrefix(name, "CUDA_VISIBLE_DEVICES") || strings.HasPrefix(name, "CUDA_MPS_PIPE_DIRECTORY")):
		return true // LSF sets these with endings too, such as _ORIG or a task's number.
	}
	return name == "TMPDIR" || name == "ZE_AFFINITY_MASK" || name == "GPU_DEVICE_ORDINAL" || strings.HasSuffix(name, "_VISIBLE_DEVICES")
}

// belongsToScheduler reports whether a scheduler may set a variable anew for each host. If it has not, mpiexec's will do.
func belongsToScheduler(name string) bool {
	switch name {
	case "SLURM_JOB_NAME", "SLURM_JOB_ID", "SLURM_JOBID", "SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURM_JOB_NUM_NODES", "SLURM_JOB_CPUS_PER_NODE":
		return false // An agent's describe only its own step, or its own component of the job.
	}
	return strings.HasPrefix(name, "SLURM") || strings.HasPrefix(name, "LSB_") || strings.HasPrefix(name, "SGE_")
}

// hostVariables returns what localize needs to tell inherited values from those that the user has set for the job.
func hostVariables(own spec.Env, scheduler string) spec.Env {
	return own.Without(func(name string) bool { return !describesHost(name, scheduler) && !belongsToScheduler(name) })
}

// WithoutSecretFile returns apps whose ranks are not told of a file, since the secret in it starts processes.
func WithoutSecretFile(apps []spec.App, file string) []spec.App {
	return spec.WithEnvs(apps, func(app spec.App) spec.Env {
		return slices.DeleteFunc(slices.Clone(app.Env), func(entry string) bool { return entry == "MUSTER_SECRET_FILE="+file })
	})
}

// localize returns apps as they run on the host of an agent that has the environment login.
func localize(apps []spec.App, how OpenNode, login spec.Env) []spec.App {
	login = login.WithoutOuterJob().Without(func(name string) bool { return name == "MUSTER_SECRET_FILE" })
	apps = spec.WithEnvs(apps, func(app spec.App) spec.Env { return localEnv(app, how, login) })
	for i := range apps {
		app := &apps[i]
		if !filepath.IsAbs(app.Dir) && how.Origin.Dir != "" {
			app.Dir = cmp.Or(strings.TrimSuffix(how.Origin.Dir+"/"+app.Dir, "/"), "/") // Cleaning it would misread a .. after a link.
		}
	}
	return apps
}

func localEnv(app spec.App, how OpenNode, login spec.Env) (env spec.Env) {
	present := map[string]bool{}
	for _, entry := range app.Env {
		name, _, _ := strings.Cut(entry, "=")
		present[name] = true
		if !slices.Contains(how.Origin.Inherited, entry) || slices.Contains(app.Given, name) {
			env = append(env, entry)
		} else if value, found := login.Lookup(name); found {
			env = append(env, name+"="+value)
		} else if !describesHost(name, how.Options.Scheduler) {
			env = append(env, entry)
		}
	}
	if app.Filtered {
		return env
	}
	return append(env, login.Without(func(name string) bool { return present[name] })...)
}
