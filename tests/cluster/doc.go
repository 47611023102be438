// Package cluster tests automap on Redis Cluster, also while slots move and primaries fail.
package cluster
