package nodehost

import (
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/spec"
)

// NewLogger returns a logger for use on the loop. The function that takes its lines must not block.
func NewLogger(command string, options spec.Log, write func(line []byte)) hclog.Logger {
	if options.Level == "" {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{
		Name: command, Level: hclog.LevelFromString(options.Level), JSONFormat: options.JSON, Output: logWriter(write),
	})
}

type logWriter func(line []byte)

func (write logWriter) Write(line []byte) (int, error) {
	write(line)
	return len(line), nil
}
