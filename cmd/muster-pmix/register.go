//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/pmi/nodemap"
)

func (h *helper) register(group pmix.Register) error {
	nodes, err := nodemap.Parse(group.Map, group.Size)
	if err != nil {
		return err
	}
	folder := h.folderOf(group.Group)
	// Another join of this host may have made it. Its parent is not made again, since only the job's end removes that.
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	h.groups[group.Namespace] = group
	h.jobNamespace, _ = pmix.ParseNamespace(group.Namespace)

	var memory arena
	defer memory.free()
	info, count := memory.infos(h.describe(group, nodes, folder))
	err = check("register a job", C.register_namespace(memory.string(group.Namespace), C.int(len(group.Ranks)), info, count))
	for _, number := range group.Ranks {
		err = cmp.Or(err, check("register a rank", C.register_client(memory.process(process{group.Namespace, rank(number)}))))
	}
	if err != nil || len(group.Ranks) == 0 {
		return err
	}
	port, err := serverPort(memory.process(process{group.Namespace, rank(group.Ranks[0])}))
	if err == nil {
		h.link.Send(pmix.Registered{Port: port})
	}
	return err
}

// folderOf is not named after the namespace, which is all that guards the library's port.
func (h *helper) folderOf(group int) string {
	return filepath.Join(h.folder, strconv.Itoa(group))
}

// serverPort reads the port out of the environment that the library would give a rank, which is the only way to learn it.
func serverPort(client *C.pmix_proc_t) (int, error) {
	// The library allocates a kilobyte for each group, which is not worth freeing.
	var environment **C.char
	if err := check("describe itself", C.client_environment(client, &environment)); err != nil { //nolint:gocritic // cgo writes 0 == 0 into its check of a pointer
		return 0, err
	}
	for _, variable := range stringsOf(environment) {
		if _, port, found := strings.Cut(variable, ";tcp4://127.0.0.1:"); found && strings.HasPrefix(variable, "PMIX_SERVER_URI") {
			return strconv.Atoi(port)
		}
	}
	return 0, errors.New("libpmix does not listen on 127.0.0.1")
}

func (h *helper) retire(id int) {
	for name, group := range h.groups {
		if group.Group == id {
			if len(group.Ranks) < group.Size {
				h.deregisterLater(name)
			} else {
				deregister(name)
			}
			delete(h.groups, name)
			_ = os.RemoveAll(h.folderOf(id)) // If this fails, the folder goes with the job's.
		}
	}
}

// deregisterLater is for a group with ranks elsewhere, whose data a rank here may be asking for just now. libpmix would drop
// that request with the namespace, and never answer it. So the latest few namespaces stay.
func (h *helper) deregisterLater(namespace string) {
	const kept = 16
	h.endedNamespaces = append(h.endedNamespaces, namespace)
	if len(h.endedNamespaces) > kept {
		deregister(h.endedNamespaces[0])
		h.endedNamespaces = h.endedNamespaces[1:]
	}
}

func deregister(namespace string) {
	var memory arena
	defer memory.free()
	C.deregister_namespace(memory.string(namespace))
}
