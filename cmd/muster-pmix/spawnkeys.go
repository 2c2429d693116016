//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"strconv"
	"strings"
)

// Open MPI 4 sends this key, which later headers have dropped.
const mapperKey = "pmix.mapper"

// spawnInfo turns what Open MPI has made of a spawn's info keys back into those keys.
func spawnInfo(entries []entry, workingDir string) map[string]string {
	text := func(key string) string {
		value, _ := valueOf[string](entries, key)
		return value
	}
	info := map[string]string{
		"wdir": cmp.Or(text(C.PMIX_WDIR), workingDir),
		"host": cmp.Or(text(C.PMIX_HOST), text(C.PMIX_ADD_HOST)), "hostfile": cmp.Or(text(C.PMIX_HOSTFILE), text(C.PMIX_ADD_HOSTFILE)),
		"map_by": text(C.PMIX_MAPBY), "rank_by": text(C.PMIX_RANKBY), "bind_to": text(C.PMIX_BINDTO), "mapper": text(mapperKey),
		"ompi_preload_files": text(C.PMIX_PRELOAD_FILES), "ompi_prefix": text(C.PMIX_PREFIX),
	}
	// Version 4 sends npernode, pernode and ppr as a pattern. Version 5 puts them into map_by, but ppr without its first word.
	if pattern := text(C.PMIX_PPR); pattern != "" {
		info["map_by"] = pattern
	}
	if value := info["map_by"]; value != "" && strings.ContainsAny(value[:1], "0123456789") {
		info["map_by"] = "ppr:" + value
	}
	if isWanted, _ := valueOf[int](entries, C.PMIX_PRELOAD_BIN); isWanted != 0 {
		info["ompi_preload_binary"] = "true"
	}
	const noRankIn4, noRankIn5 = -1, -4 // Each is an unsigned rank, cut to an int.
	if rank, isGiven := valueOf[int](entries, C.PMIX_STDIN_TGT); isGiven && rank != noRankIn4 && rank != noRankIn5 {
		info["ompi_stdin_target"] = strconv.Itoa(rank)
	}
	return info
}
