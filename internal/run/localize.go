package run

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// describesHost reports whether the value that mpiexec has inherited for a variable would be wrong on another host.
func describesHost(name, scheduler string) bool {
	switch {
	case name == "DISPLAY", name == "XAUTHORITY", strings.HasPrefix(name, "SSH_"):
		return true
	case scheduler == "":
		return false
	}
	return name == "TMPDIR" || name == "ZE_AFFINITY_MASK" || name == "GPU_DEVICE_ORDINAL" || strings.HasSuffix(name, "_VISIBLE_DEVICES")
}

// belongsToScheduler reports whether a scheduler may set a variable anew for each host. If it has not, mpiexec's will do.
func belongsToScheduler(name string) bool {
	return strings.HasPrefix(name, "SLURM") || strings.HasPrefix(name, "LSB_") || strings.HasPrefix(name, "SGE_")
}

// hostVariables returns what localize needs to tell inherited values from those that the user has set for the job.
func hostVariables(own spec.Env, scheduler string) spec.Env {
	return own.Without(func(name string) bool { return !describesHost(name, scheduler) && !belongsToScheduler(name) })
}

// withoutSecretFile returns apps whose ranks are not told of a file, since the secret in it starts processes.
func withoutSecretFile(apps []spec.App, file string) []spec.App {
	apps = slices.Clone(apps)
	for i := range apps {
		apps[i].Env = slices.DeleteFunc(slices.Clone(apps[i].Env), func(entry string) bool { return entry == "MUSTER_SECRET_FILE="+file })
	}
	return apps
}

// localize returns apps as they run on the host of an agent that has the environment login.
func localize(apps []spec.App, setup msg.Setup, login spec.Env) []spec.App {
	login = login.WithoutOuterJob().Without(func(name string) bool { return name == "MUSTER_SECRET_FILE" })
	if apps = slices.Clone(apps); setup.Host.Server != "" { // a spawn may be the first to use a server
		apps = withoutSecretFile(apps, setup.Cluster.SecretFile)
	}
	for i := range apps {
		app := &apps[i]
		if !filepath.IsAbs(app.Dir) && setup.Dir != "" {
			app.Dir = cmp.Or(strings.TrimSuffix(setup.Dir+"/"+app.Dir, "/"), "/") // cleaning it would misread a .. after a link
		}
		app.Env = localEnv(*app, setup, login)
	}
	return apps
}

func localEnv(app spec.App, setup msg.Setup, login spec.Env) (env spec.Env) {
	present := map[string]bool{}
	for _, entry := range app.Env {
		name, _, _ := strings.Cut(entry, "=")
		present[name] = true
		if !slices.Contains(setup.Inherited, entry) || slices.Contains(app.Given, name) {
			env = append(env, entry)
		} else if value, found := login.Lookup(name); found {
			env = append(env, name+"="+value)
		} else if !describesHost(name, setup.Node.Scheduler) {
			env = append(env, entry)
		}
	}
	if app.Filtered {
		return env
	}
	return append(env, login.Without(func(name string) bool { return present[name] })...)
}
