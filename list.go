package automap

// List is a slice that is stored in a hash of its own, one field for each item, and is loaded by Fetch. Save writes
// only the items that have changed. T is a struct, a pointer or a scalar, and may have lists of its own.
//
// An item is known by its id, or by its position if its type has none. An empty List is fetched as nil. Inside a
// plain slice or map, a List is stored inline as an array.
type List[T any] []T

// MarshalJSON writes an array, also for a nil List.
func (l List[T]) MarshalJSON() ([]byte, error) { return marshalSlice((*[]T)(&l)) }

// UnmarshalJSON starts from fresh items, so that none inherits the fields of the one that was in its position. A stored
// field that JSON hides keeps the value that it had in the item with the same id.
func (l *List[T]) UnmarshalJSON(data []byte) error { return unmarshalList(data, l) }
