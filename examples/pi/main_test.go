package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEachRankReportsAndTheSumIsPi(t *testing.T) {
	mpiexec, pi := testenv.Mpiexec(t), testenv.Build(t, "github.com/muster/muster/examples/pi")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, mpiexec, "-n", "3", pi).CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	starts := []string{"together they make pi = 3.14159265"}
	for rank := range 3 {
		starts = append(starts, fmt.Sprintf("rank %d of 3 ", rank))
	}
	for _, start := range starts {
		if strings.Count("\n"+string(output), "\n"+start) != 1 {
			t.Errorf("want one line that starts %q in:\n%s", start, output)
		}
	}
}
