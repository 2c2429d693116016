package main

import (
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestJoinRunsOpenMPI(t *testing.T) {
	for _, library := range testenv.OpenMPIs(t) {
		t.Run(library.Version, func(t *testing.T) {
			s := newScene(t)
			probe := library.Build(t, testenv.Testdata(t, "mpi/probe.c"))
			// The ranks of different joins have only shared memory to talk by.
			s.ownNetwork()
			s.env = append(s.env, "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader")
			s.serve("")
			s.run("pmiserv join -job j -n 3 -ppn 2 "+probe+" & pmiserv join -job j -n 3 "+probe+" && wait $!").says(`\A\z`).
				gives("rank 0 of 3: sum 3, 3 on its node", "rank 1 of 3: sum 3, 3 on its node", "rank 2 of 3: sum 3, 3 on its node")

			const join = "pmiserv join -job k -n 2 -rank "
			first := s.start(join + "0 " + probe + " fail 7")
			s.run(join + "1 " + probe + " fail 7").ends(7)
			first.ends(7).says("rank 1 .*abort")
		})
	}
}

func TestJoinOffersPMIxAsTold(t *testing.T) {
	s := newScene(t)
	probe := testenv.OpenMPIs(t)[0].Build(t, testenv.Testdata(t, "mpi/probe.c"))
	s.serve("")
	const join = "pmiserv join -job j -n 1 "
	s.run(join + "printenv PMIX_RANK").gives("0")
	s.run(join + "printenv OMPI_COMM_WORLD_RANK").ends(1)
	s.run(join + "-pmix printenv OMPI_COMM_WORLD_RANK").gives("0")
	s.run(join + "sh -c 'echo ${PMIX_RANK-none}' " + probe).gives("0")
	s.run(join + "-no-pmix sh -c 'echo ${PMIX_RANK-none}' " + probe).gives("none")
}
