package testenv

import (
	"flag"
	"log"
	"testing"
)

// RunSeeded runs a package's tests so that its property tests draw the same cases each time. -rapid.seed=0 draws new ones.
func RunSeeded(m *testing.M) {
	Seed()
	m.Run()
}

// Seed is the first half of [RunSeeded], for a package that goes on to [Main].
func Seed() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
}
