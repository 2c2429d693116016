package run

import (
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/spec"
)

// newLogger returns a logger for use on the loop. It writes through the console, so it neither blocks nor splits a line.
func newLogger(options spec.Log, to *console.Console) hclog.Logger {
	if options.Level == "" {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{
		Name: "mpiexec", Level: hclog.LevelFromString(options.Level), JSONFormat: options.JSON, Output: logWriter{to},
	})
}

type logWriter struct{ console *console.Console }

func (w logWriter) Write(line []byte) (int, error) {
	w.console.Log(line)
	return len(line), nil
}
