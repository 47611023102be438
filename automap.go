// Package automap stores object graphs in Redis.
//
// A [Repository] splits a struct over several keys: a string for the root, and one more key for each [List],
// [LazyList], [AppendList], [Stream] or live field, at any depth. It reads them back as one snapshot, writes only what has
// changed, and refuses a write that would lose another. It needs no Redis module.
//
//	type Building struct {
//		automap.Root
//		ID       string                   `json:"id"`
//		Flats    automap.List[*Flat]      `json:"flats"`    // loaded by Fetch
//		Visitors automap.LazyList[Person] `json:"visitors"` // loaded on demand
//		Mail     automap.AppendList[Mail] `json:"mail"`     // only ever added to
//	}
//
// The drivers are in the packages backend/goredis, backend/rueidis and backend/memory.
//
// # Fields
//
// A struct means here what it means to encoding/json, but for a name= tag and [WithVariants]. Its id is the field
// tagged automap:"id", or else the one whose stored name is "id" in any letter case.
//
// LazyList, AppendList, Stream and the live fields [Counter], [Value], [Set], [SortedSet] and [Map] are lazy: Fetch leaves
// them unloaded. A lazy field belongs to its place, the path of ids that leads to it, and its zero value means
// "leave what is stored there". A method with a context does I/O now, and one without takes effect at Save. The
// methods with a context need a field that was fetched, saved or returned by [Open], and give [ErrNotFound] once
// its owner is gone. A [Ref] points to an object of another repository.
//
// # Live objects
//
// [Repository.Watch] yields an object whenever it changes, and [Stream.Follow] each new entry of a history. [Commit] and
// [Transact] write several objects, counters and streams in one atomic step.
//
// # Tags
//
// The automap tag takes a list of these, with commas between:
//
//	id          the field is the id
//	name=pw     the field is stored under this name, whatever its json tag says, "-" included
//	eager       Fetch always loads this live field or Ref
//	max=1000    this Stream keeps its newest 1,000 entries
//	index       objects can be found by this field of the root, or of a struct in it; see [Query] and [WithIndex]
//	unique      as index, and no two objects have the same value, unless that is zero
//	fold        with index or unique: letter case is ignored
//	nfc         likewise: composed and decomposed Unicode are equal
//	order=time  likewise: the text is ordered as a time. The others are number and ip
//	created     a time.Time that is set when the object is created, unless the caller set it
//	updated     a time.Time that is set by each Save that changes something
//	expires=1h  the object expires that long after this time.Time
package automap
