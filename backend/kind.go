package backend

// Kind names an operation. Its meaning never changes: new meaning is a new Kind.
type Kind string

// Reads. The comments give "Args → reply". A missing key reads as empty. Ranges by position include both ends, and
// count from the end when negative. Bounds by score or by bytes are written as in Redis: "1.5", "(1.5", "-inf",
// "+inf"; "[a", "(a", "-", "+". A negative count means no limit. Equal scores sort by member.
const (
	Type     Kind = "type"     // → the key's KeyType
	Deadline Kind = "deadline" // → the Unix milliseconds at which the key expires, or an absent value
	Get      Kind = "get"      // → the string, or an absent value

	HMGet   Kind = "hmget"   // field... → a value, maybe absent, for each
	HGetAll Kind = "hgetall" // → field, value, ... in any order
	HLen    Kind = "hlen"    // → the number of fields
	HScan   Kind = "hscan"   // cursor, size hint → next cursor, field, value, ...; "0" starts and ends; fields may repeat
	// HScanQuoted is HScan that gives, of each value, only the quoted strings in which a text occurs. It takes cursor,
	// size hint, text, all, and replies the next cursor, field, string, ..., with a pair for each such string. A string
	// runs from a double quote to the next, and includes both; a backslash hides the byte after it. Unless all is 0, a
	// field with no such string comes once, with an absent value. The hint counts the fields that are looked at.
	HScanQuoted Kind = "hscanquoted"

	LRange Kind = "lrange" // start, stop → the entries
	LLen   Kind = "llen"   // → the number of entries

	SMembers  Kind = "smembers"  // → the members, in any order
	SIsMember Kind = "sismember" // member → 1 or 0
	SCard     Kind = "scard"     // → the number of members
	SScan     Kind = "sscan"     // cursor, size hint → next cursor, member, ...; as HScan

	ZScore           Kind = "zscore"           // member → its score, or an absent value
	ZRank            Kind = "zrank"            // member → its position from the lowest score, or an absent value
	ZRevRank         Kind = "zrevrank"         // member → its position from the highest score, or an absent value
	ZCard            Kind = "zcard"            // → the number of members
	ZRange           Kind = "zrange"           // start, stop → member, score, ... from the lowest
	ZRevRange        Kind = "zrevrange"        // start, stop → member, score, ... from the highest
	ZRangeByScore    Kind = "zrangebyscore"    // min, max, offset, count → member, score, ... from the lowest
	ZRevRangeByScore Kind = "zrevrangebyscore" // max, min, offset, count → member, score, ... from the highest
	ZRangeByLex      Kind = "zrangebylex"      // min, max, offset, count → members in byte order; all scores are equal
	ZRevRangeByLex   Kind = "zrevrangebylex"   // max, min, offset, count → the same, in reverse
)

// Guards. The comments give "Args: when it holds".
const (
	// HasType takes a KeyType: the key has that type. It saw the key's type.
	HasType Kind = "hastype"
	// Equals takes a text: the key exists and holds exactly that.
	Equals Kind = "equals"
	// Contains takes text...: the key exists, and at least one text is part of its string.
	Contains Kind = "contains"
	// Between takes min, max: the key's int64, or 0 if it is missing, is within both. It saw that number.
	// Other content is ErrBadNumber.
	Between Kind = "between"
	// HEquals takes field, value, ...: each field exists with that value. It saw the first value that differs.
	HEquals Kind = "hequals"
	// HAbsent takes field...: none exists.
	HAbsent Kind = "habsent"
	// HLenIs takes a number: the hash has that many fields.
	HLenIs Kind = "hlenis"
	// HContains takes field, text...: the field exists, and at least one text is part of its value.
	HContains Kind = "hcontains"
	// HLacks takes text, field...: the text is part of none of those fields' values.
	HLacks Kind = "hlacks"
	// HAllLack takes text, limit: the hash has at most limit fields, and the text is part of none of their values.
	HAllLack Kind = "halllack"
	// ZOnly takes min, max, member...: the range by bytes holds no member but those. It saw the first other one.
	ZOnly Kind = "zonly"
	// ZContains takes a member: the sorted set has it.
	ZContains Kind = "zcontains"
	// HasDigest takes a text: it is the Entry.Digest of the key's data, of whichever type. A missing key has no data.
	HasDigest Kind = "hasdigest"
	// Outlives takes milliseconds: the key has no deadline, or one that is more than that after the backend's clock.
	// With 0 it fails in the very millisecond of the deadline, in which Redis may still show the key.
	Outlives Kind = "outlives"
	// ExpiresWithin takes milliseconds: Outlives does not hold.
	ExpiresWithin Kind = "expireswithin"
)

// Writes, applied in order. The comments give "Args → reply"; where they give no reply it is empty.
// A key keeps its deadline for as long as it exists, unless an op says otherwise.
const (
	Set    Kind = "set"    // value
	IncrBy Kind = "incrby" // int64 → the sum. It can be ErrBadNumber, so it is the only op of its plan that changes data
	Unlink Kind = "unlink" // removes a key of any type

	HSet     Kind = "hset"     // field, value, ... → the number of new fields
	HDel     Kind = "hdel"     // field... → the number removed
	HPrepend Kind = "hprepend" // field, text, limit; puts text before the field's value and keeps the first limit bytes
	HMax     Kind = "hmax"     // field, n; sets the field to n unless it holds a greater int64
	// HFollow takes field, leader, tag, text. If the field holds the value of the field leader followed by tag, it gets
	// text followed by tag. Otherwise nothing changes.
	HFollow Kind = "hfollow"
	// HSetFrom takes own name, name, field, text. It sets the field to text, followed by the string that the named key
	// holds after the ops before it, if it holds one. The names are as for the ops on a manifest.
	HSetFrom Kind = "hsetfrom"

	RPush Kind = "rpush" // entry... → the new length

	SAdd Kind = "sadd" // member... → the number of new members
	SRem Kind = "srem" // member... → the number removed

	ZAdd    Kind = "zadd"    // score, member, ... → the number of new members
	ZRem    Kind = "zrem"    // member... → the number removed
	ZIncrBy Kind = "zincrby" // amount, member → the new score. It goes alone, as IncrBy does
	// ZRemRangeByScore takes min, max, and replies the number removed.
	ZRemRangeByScore Kind = "zremrangebyscore"

	// IncrGuarded is IncrBy that cannot fail, and so may share its plan. The plan must have a Between on its key, whose
	// bounds rule out an overflow. No op before it may write that key, but another IncrGuarded.
	IncrGuarded Kind = "incrguarded"

	// Publish takes a message, and sends it on the channel that is named as its key, once the plan is applied. It leaves
	// the key alone, and may share a plan with an increment. A message that cannot be sent, or may not be, fails nothing.
	Publish Kind = "publish"

	// Inherit takes the deadline that its key had before the plan. If there is one, each later op that can create
	// a key gives its own key that deadline, until the next Inherit.
	Inherit Kind = "inherit"
	// InheritIfNone is Inherit, except that a key which has a deadline keeps it. Each of the two ends the other's reach.
	InheritIfNone Kind = "inheritifnone"
	// ExpireAt takes Unix milliseconds. A time in the past removes the key. A missing key stays missing.
	ExpireAt Kind = "expireat"
	// ExpireIn takes milliseconds. It is ExpireAt, counted from one instant of the backend's clock for the whole plan.
	ExpireIn Kind = "expirein"
	// ExpireAlong gives its key the deadline that the last Inherit or InheritIfNone took. If that is none, it is Persist.
	ExpireAlong Kind = "expirealong"
	// Persist removes the key's deadline.
	Persist Kind = "persist"
)

// Ops on a stream. An entry has an id and a value, which Redis holds in a field named "json". An id is two uint64 in
// decimal with "-" between them, and ids are ordered by the first and then by the second. A stream keeps its key when
// its last entry is removed, and remembers its last id: the greatest that it has ever had.
const (
	// XRange is a read. It takes the first id, the last id, count, and replies id, value, ... for the oldest count entries
	// in that range. The value is absent if another program has added the entry without one.
	XRange Kind = "xrange"
	// XRevRange is a read. It takes the last id, the first id, count, and replies as XRange does, from the newest.
	XRevRange Kind = "xrevrange"
	// XLen is a read, and replies the number of entries.
	XLen Kind = "xlen"
	// XLastID is a read, and replies the last id, or an absent value.
	XLastID Kind = "xlastid"

	// XAdd is a write. It takes value..., and replies the id of the last. Each gets the least id that is greater than
	// the last id, and whose first number is at least the Unix milliseconds of the backend's clock.
	XAdd Kind = "xadd"
	// XPut is a write, with an empty reply. It takes id, value, ..., and adds each entry whose id is greater than the
	// last id by then. It skips the others. No id may be 0-0, or have a first number that is no int64.
	XPut Kind = "xput"
	// XDel is a write. It takes id..., and replies the number of entries removed.
	XDel Kind = "xdel"
	// XTrim is a write. It takes an id, removes the entries with lesser ones, and replies their number.
	XTrim Kind = "xtrim"
	// XCap is a write to a hash, with an empty reply. It takes own name, name, field, limit. If the named key is a stream
	// with more entries than limit, it removes the oldest until limit are left, and sets the field to the id of the last
	// one removed. The names are as for the ops on a manifest.
	XCap Kind = "xcap"
)

// Ops on a manifest: a hash that lists which keys should exist, so that an evicted key is told from an empty one.
//
// The keys of a manifest share a prefix with the hash itself, and a key's name is what follows that prefix. The first
// argument of Intact and Enlist is the hash's own name, which gives the prefix. The keys that the other arguments name
// are keys of the plan, and may have any type. A key is listed if the hash has the field "k:" + name. The manifest
// counts while the hash has a field "rev", and a field "manifest" with the same value.
const (
	// Intact is a guard. It takes the own name, name...: the hash has a rev and, if the manifest counts, none of the
	// named keys is listed and missing.
	Intact Kind = "intact"
	// Listed is a guard. It takes a name: that is listed, or the manifest does not count.
	Listed Kind = "listed"
	// Enlist is a write, with an empty reply. It takes the own name, name.... It lists, with the value "1", each named
	// key that exists after the ops before it, and takes the others off the list. If the manifest counted before the
	// plan, it sets the field "manifest" to the present rev. It does nothing to a hash that has no rev.
	// It may share a plan with an increment. It must come before any op that sets the deadline of a named key.
	Enlist Kind = "enlist"
)

// KeyType is the type of a key, as Redis's TYPE names it.
type KeyType string

// The types of key.
const (
	TypeNone   KeyType = "none"
	TypeString KeyType = "string"
	TypeHash   KeyType = "hash"
	TypeList   KeyType = "list"
	TypeSet    KeyType = "set"
	TypeZSet   KeyType = "zset"
	TypeStream KeyType = "stream"
)

// KeyType returns the type that the op's key must have if it exists, or "" if any will do.
// A key of another type fails the whole plan with a *TypeError.
func (k Kind) KeyType() KeyType { return signatures[k].key }
