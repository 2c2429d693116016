// Package pmix is a node's side of PMIx, the only protocol that Open MPI speaks.
//
// It writes the variables that offer it, and relays the ranks' connections to the helper muster-pmix, which alone loads OpenPMIx's
// library. So Muster's own commands stay static, and a job that never connects never starts the helper.
package pmix
