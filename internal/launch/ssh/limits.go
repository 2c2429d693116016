package ssh

import (
	"fmt"
	"strconv"

	"github.com/muster/muster/internal/spec"
)

// limitVariables returns the settings for take_limits in bootstrap.sh. An empty one leaves the login's own value.
func limitVariables(limits *spec.Limits) [][2]string {
	const stackUnit, coreUnit = 1024, 512 // They are those of ulimit in every /bin/sh, also where that is bash.
	var mask, stack, core, files string
	if limits != nil {
		mask = fmt.Sprintf("%04o", limits.Umask)
		stack, core, files = ulimitValue(limits.Stack, stackUnit), ulimitValue(limits.CoreFile, coreUnit), ulimitValue(limits.OpenFiles, 1)
	}
	return [][2]string{{"callers_umask", mask}, {"callers_stack", stack}, {"callers_core", core}, {"callers_files", files}}
}

func ulimitValue(limit, unit uint64) string {
	switch limit {
	case spec.Unlimited:
		return "unlimited"
	case spec.UnknownLimit:
		return ""
	}
	return strconv.FormatUint(limit/unit, 10)
}
