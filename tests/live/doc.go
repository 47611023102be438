// Package live tests the fields that many clients change at once: Counter, Value, Set, SortedSet and Map.
package live
