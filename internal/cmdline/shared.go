package cmdline

import (
	"cmp"
	"errors"
	"math"
	"net"
	"runtime/debug"
	"time"

	"github.com/muster/muster/internal/spec"
)

// This file reads the values that mpiexec and pmiserv have in common.

// Number reads a whole number from 1 to most.
func Number(text string, most int) (int, error) { return number(text, most) }

// Duration reads a time, in which a bare number is seconds.
func Duration(text string) (time.Duration, error) { return duration(text) }

// CheckAddress refuses what cannot be the address of a server.
func CheckAddress(text string) error {
	host, port, splitErr := net.SplitHostPort(text)
	if _, portErr := number(port, math.MaxUint16); splitErr != nil || portErr != nil || host == "" {
		return errors.New("not HOST:PORT")
	}
	return nil
}

// Log reads MUSTER_LOG and MUSTER_LOG_FORMAT.
func Log(env spec.Env) (spec.Log, error) {
	level, levelErr := choice(env, "MUSTER_LOG", "debug", "trace")
	format, formatErr := choice(env, "MUSTER_LOG_FORMAT", "text", "json")
	return spec.Log{Level: level, JSON: format == "json"}, cmp.Or(levelErr, formatErr)
}

// Crowded reads MUSTER_CROWDED, for [spec.Node.Crowded]. It returns nil if that is unset or empty.
func Crowded(env spec.Env) (*bool, error) {
	value, err := choice(env, "MUSTER_CROWDED", "0", "1")
	if value == "" {
		return nil, err
	}
	return new(value == "1"), nil
}

// NoTuning reads MUSTER_TUNE, for [spec.Node.NoTuning].
func NoTuning(env spec.Env) (bool, error) {
	value, err := choice(env, "MUSTER_TUNE", "0", "1")
	return value == "0", err
}

// Release returns the version of this build.
func Release() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
