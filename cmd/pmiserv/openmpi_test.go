package main

import (
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestJoinRunsOpenMPI(t *testing.T) {
	for _, library := range testenv.OpenMPIs(t) {
		t.Run(library.Version, func(t *testing.T) {
			s := newScene(t)
			probe := library.Build(t, "../mpiexec/testdata/probe.c")
			// Open MPI talks between joins by TCP. It leaves out loopback unless told, and is confused by the tests' second address.
			s.ownNetwork()
			s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo")
			s.serve("")
			s.run("pmiserv join -job j -n 3 -ppn 2 "+probe+" & pmiserv join -job j -n 3 "+probe+" && wait $!").
				gives("rank 0 of 3: sum 3, 3 on its node", "rank 1 of 3: sum 3, 3 on its node", "rank 2 of 3: sum 3, 3 on its node")

			const join = "pmiserv join -job k -n 2 -rank "
			first := s.start(join + "0 " + probe + " fail 7")
			s.run(join + "1 " + probe + " fail 7").ends(7)
			first.ends(7).says("rank 1 .*abort")
		})
	}
}
