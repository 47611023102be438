// Package watch tests Watch and Follow, by polling and by notifications, and under faults.
package watch
