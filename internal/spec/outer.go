package spec

import (
	"slices"
	"strings"
)

// A job may be started from a rank of another job, or from an MPI program that was started alone. What their launchers and
// libraries have put into the environment would mislead its ranks: Open MPI 4 would run each of them alone, and programs
// that look for their rank under several names would believe the outer one.

// suppliedVariable lists what Muster has set that a user might have set too: NAME=VALUE, or just NAME for any value.
const suppliedVariable = "MUSTER_SUPPLIED"

// SessionFolderPrefix starts the name of the folder that Muster makes for a node's Open MPI ranks.
const SessionFolderPrefix = "muster-pmix-"

// WithSupplied is [Env.WithDefault] for a setting that suits this job only. A job that one of its ranks starts leaves the
// setting out, unless it has been changed meanwhile. The value must have no space.
func (e Env) WithSupplied(name, value string) Env {
	if _, found := e.Lookup(name); found {
		return e
	}
	return e.With(name, value).MarkSupplied(name + "=" + value)
}

// MarkSupplied has a job that one of the ranks starts leave out those variables, whatever their values.
func (e Env) MarkSupplied(names ...string) Env {
	earlier, _ := e.Lookup(suppliedVariable)
	return e.With(suppliedVariable, strings.Join(append(strings.Fields(earlier), names...), " "))
}

// Supplied returns the settings that [Env.WithSupplied] has added to e.
func (e Env) Supplied() Env {
	list, _ := e.Lookup(suppliedVariable)
	return slices.DeleteFunc(strings.Fields(list), func(entry string) bool { return !strings.Contains(entry, "=") })
}

// WithoutOuterJob returns e less all that describes the job of the process that e is from.
func (e Env) WithoutOuterJob() Env {
	list, _ := e.Lookup(suppliedVariable)
	outer := strings.Fields(list)
	for _, launcher := range launcherSettings {
		if _, value := e.First(launcher.signs); value != "" {
			outer = append(outer, strings.Fields(launcher.settings)...)
		}
	}
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return describesJob(name) || slices.Contains(outer, name) || slices.Contains(outer, entry) ||
			(strings.HasSuffix(name, "_backing_directory") && strings.Contains(value, "/"+SessionFolderPrefix))
	})
}

// launcherSettings are variables that launchers set, and users too. They count as an outer job's only if one of that
// launcher's signs is set as well.
var launcherSettings = [...]struct{ signs, settings string }{
	{ // Open MPI 4 sets these, under its launcher or alone.
		"OMPI_MCA_orte_launch OMPI_MCA_orte_ess_num_procs",
		"OMPI_MCA_orte_tmpdir_base OMPI_MCA_mpi_oversubscribe PMIX_MCA_gds PMIX_MCA_psec PMIX_MCA_ptl",
	},
	{ // MPICH's Hydra sets this.
		"HYDI_CONTROL_FD",
		"MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
	},
	{ // Intel's Hydra sets these.
		"I_MPI_HYDRA_UUID",
		"I_MPI_HYDRA_TOPOLIB I_MPI_INTERNAL_MEM_POLICY I_MPI_BIND_WIN_ALLOCATE I_MPI_RETURN_WIN_MEM_NUMA",
	},
	{ // Intel's library sets these, and sizes its transports by them.
		"MPI_LOCALNRANKS",
		"UCX_NUM_PPN UCX_NUM_EPS FI_UNIVERSE_SIZE",
	},
}

// describesJob reports whether a variable is only ever set for one job.
func describesJob(name string) bool {
	switch name {
	case "PMI_DEBUG", "PMIX_DEBUG", "PMIX_INSTALL_PREFIX", "PMIX_PREFIX":
		return false
	case suppliedVariable, "MUSTER_JOURNAL", "SLURM_PROCID", "SLURM_LOCALID",
		"HYDI_CONTROL_FD", "HYDRA_USER_PROVIDED_BINDING", "I_MPI_HYDRA_UUID", "I_MPI_PIN_INFO", "I_MPI_PIN_MAPPING", "I_MPI_PIN_UNIT",
		"PRTE_LAUNCHED", "ORTE_SCHIZO_DETECTION", "OPAL_USER_PARAMS_GIVEN", "OPAL_SYS_PARAMS_GIVEN",
		"OMPI_COMMAND", "OMPI_ARGV", "OMPI_UNIVERSE_SIZE", "OMPI_NUM_APP_CTX", "OMPI_FIRST_RANKS", "OMPI_APP_CTX_NUM_PROCS",
		"OMPI_FILE_LOCATION", "OMPI_PARENT_PORT", "OMPI_WORLD_SIZE", "OMPI_WORLD_LOCAL_SIZE":
		return true
	}
	has := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	if key, isMCA := strings.CutPrefix(name, "OMPI_MCA_"); isMCA {
		return isLaunchersKey(key)
	}
	return has("PMI_") || (has("PMIX_") && !has("PMIX_MCA_")) || has("OMPI_COMM_WORLD_") || has("MV2_COMM_WORLD_") ||
		has("I_MPI_INFO_") || has("HYDRA_BSTRAP_")
}

// isLaunchersKey reports whether an MCA key of Open MPI tells a rank who has started it, or what its job is like.
func isLaunchersKey(key string) bool {
	switch key {
	case "ess", "schizo", "pmix", "ess_base_jobid", "ess_base_vpid", "initial_wdir", "num_procs", "num_restarts", "cpu_type",
		"shmem_RUNTIME_QUERY_hint", "pubsub_orte_server",
		"orte_launch", "orte_hnp_uri", "orte_local_daemon_uri", "orte_app_num", "orte_num_nodes", "orte_num_restarts",
		"orte_ess_num_procs", "orte_ess_node_rank", "orte_precondition_transports", "orte_do_not_barrier",
		"orte_bound_at_launch", "orte_externally_bound", "orte_base_applied_binding", "orte_cpu_type", "orte_cpu_model",
		"orte_top_session_dir", "orte_jobfam_session_dir":
		return true
	}
	return false
}
