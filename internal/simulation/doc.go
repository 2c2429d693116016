// Package simulation holds only tests. They run whole jobs, with faults at random moments, in a millisecond or so each.
//
// The job, its driver, the overlay with its agents, the nodes, their streams and their PMI service are the product's own.
// Only three things are made up: the clock (clock_test.go), the links between Muster's processes (link_test.go), and
// processes (process_test.go for Muster's own, source_test.go and rank_test.go for the ranks).
//
// All chance comes from one seed, so a job that fails can be run again.
package simulation
