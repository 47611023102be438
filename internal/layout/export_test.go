package layout

// KindCount is one more than the last Kind.
const KindCount = Kind(len(kinds))
