package pmi_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/pmi"
)

// spawn's arguments are a directory and then what the children must receive.
func spawn(r *rank) {
	if r.Rank() != 0 {
		return
	}
	dir, err := filepath.EvalSymlinks(r.args[0])
	r.must(err)
	args := append([]string{"as-rank", "child"}, r.args[1:]...)
	r.must(r.Spawn(r.ctx, []pmi.Program{
		{Name: self(), Args: args, Count: 2, Info: map[string]string{"wdir": dir, "host": "localhost"}},
		{Name: filepath.Base(self()), Args: args, Count: 1, Info: map[string]string{"wdir": dir, "path": filepath.Dir(self())}},
	}, map[string]string{"dir": dir, "args": fmt.Sprintf("%x", strings.Join(r.args[1:], "|"))}))
}

func child(r *rank) {
	r.same([]any{r.Spawned(), r.Size(), r.AppNum()}, []any{true, 3, r.Rank() / 2})
	dir, err := os.Getwd()
	r.must(err)
	r.has("dir", dir)
	r.has("args", fmt.Sprintf("%x", strings.Join(r.args, "|")))
	exchange(r)
}

func badSpawn(r *rank) {
	err := r.Spawn(r.ctx, []pmi.Program{{Name: "/absent/program", Count: 1}}, nil)
	r.same(err != nil && strings.Contains(err.Error(), "/absent/program"), true)
	exchange(r)
}

func noSpawn(r *rank) {
	r.fails(r.Spawn(r.ctx, []pmi.Program{{Name: "true", Count: 1}}, nil), errors.ErrUnsupported)
}
