package foreground

import (
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/spec"
)

// takeCensus is [overlay.TakeCensus] for a command whose job has not been made yet. It blocks. It reports no error, since the
// job will meet the same.
func takeCensus(cluster spec.Cluster, hosts []spec.Host, question spec.Census) (counts []int) {
	process, err := nodehost.NewProcess(0)
	if err != nil {
		return nil
	}
	defer process.IO.Close()
	launchers := overlay.NewLaunchers(process, cluster, "")
	defer launchers.Close()
	overlay.TakeCensus(process.Loop, launchers, cluster, hosts, question, func(answers []int) {
		counts = answers
		process.IO.Stop()
	})
	_ = process.IO.Run() // There are then no counts.
	return counts
}
