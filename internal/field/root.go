package field

import (
	"reflect"

	"github.com/automap/automap/internal/snapshot"
)

// Baseline is what an object in memory knows of its stored self. Save writes what differs from it.
type Baseline struct {
	// Snapshot is the object as it was last fetched or saved. It is nil for a new object.
	Snapshot *snapshot.Object
	// Instance is what the object's lazy fields are bound to.
	Instance *Instance
	// Pending is a Save whose outcome is not known, or nil.
	Pending Pending
}

// Pending is a write that may have been applied.
type Pending interface {
	// Holder returns the Baseline of the object that was written. A copy of that struct has another.
	Holder() *Baseline
}

// RootCell is embedded in automap.Root, as Cell is in a lazy field type.
type RootCell struct{ b Baseline }

func (c *RootCell) baseline() *Baseline { return &c.b }

// BaselineIn returns the state of a Root.
func BaselineIn(c *RootCell) *Baseline { return &c.b }

// BaselineOf returns the state of an addressable Root.
func BaselineOf(v reflect.Value) *Baseline {
	return v.Addr().Interface().(interface{ baseline() *Baseline }).baseline()
}
