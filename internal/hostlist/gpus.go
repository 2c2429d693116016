package hostlist

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/textfile"
)

const maxGPUNumber = 1023

// GPUs returns how to tell the allocation's GPUs on each host. Slurm's are left to srun.
func (s Scheduler) GPUs(env spec.Env) (granted spec.GrantedGPUs, err error) {
	if s.Name == "slurm" {
		return granted, nil
	}
	lists := []string{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"}
	for _, name := range lists {
		if value, isSet := env.Lookup(name); isSet && !strings.Contains(value, "\n") {
			granted.Inherited = append(granted.Inherited, name+"="+value)
		}
	}
	if s.Name != "pbs" {
		return granted, nil
	}
	granted.File = pbsDevicesFile(env)
	if file, _ := env.Lookup("PBS_GPUFILE"); file != "" {
		granted.ByHost, err = torqueGPUs(file)
		if err != nil {
			return granted, fmt.Errorf("PBS_GPUFILE: %s: %w", file, err)
		}
	}
	return granted, nil
}

// pbsDevicesFile returns what the cgroups hook of OpenPBS and PBS Professional writes on each host, beside the node file.
func pbsDevicesFile(env spec.Env) string {
	id, _ := env.Lookup("PBS_JOBID")
	nodeFile, _ := env.Lookup("PBS_NODEFILE")
	switch {
	case filepath.Base(filepath.Dir(nodeFile)) == "aux":
		return nodeFile + ".env"
	case id != "": // The job's script has made a node file of its own, so this is the usual place.
		return "/var/spool/pbs/aux/" + id + ".env"
	}
	return ""
}

// torqueGPUs reads lines such as node1-gpu0. Torque names the file for every job, but writes it only for one that has GPUs.
func torqueGPUs(file string) (map[string]string, error) {
	text, err := textfile.Read(file, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	byHost := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		at := strings.LastIndex(word, "-gpu")
		if at <= 0 {
			return nil, fmt.Errorf("%s is not HOST-gpuNUMBER", quote(word))
		}
		host, device := spec.ShortName(word[:at]), word[at+len("-gpu"):]
		if _, err := number("a GPU's number", device, 0, maxGPUNumber); err != nil {
			return nil, err
		}
		if !slices.Contains(strings.Split(byHost[host], ","), device) { // A shared GPU is listed for each task.
			byHost[host] = strings.TrimPrefix(byHost[host]+","+device, ",")
		}
	}
	return byHost, nil
}
