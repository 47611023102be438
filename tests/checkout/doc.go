// Package checkout tests the live changes of a Commit, and Transact.
package checkout
