// Package simulation holds only tests. They run whole jobs, with options and faults drawn at random, and check the rules
// of docs/promises.md.
//
// The job, its driver, the console, the overlay with its agents, the nodes, their streams and their PMI service are the
// product's own. What is made up is the clock (clock_test.go), the links between Muster's processes (link_test.go), the
// processes (process_test.go, source_test.go, rank_test.go, helper_test.go) and mpiexec's own files (files_test.go).
//
// A scenario says what a job is and what strikes it. All other chance comes from its seed, so a job that fails can be run
// again, and is made simpler for as long as it still does.
package simulation
