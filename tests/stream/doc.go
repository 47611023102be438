// Package stream tests Stream as a field type: its cursors, its limit, and its life with its owner.
package stream
