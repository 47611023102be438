package backend

import (
	"crypto/sha1" //nolint:gosec // It is the one hash that a Redis script has, and it only has to notice a change.
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
)

// Digest returns the short text that stands for the entry's data in a HasDigest guard. It does not depend on the
// deadline, or on the order in which a hash or a set is read.
//
// The data is taken as records:
//
//	string      the text
//	list        for each entry: its position from 0, ":", the entry
//	set         each member
//	hash        for each field: the field's length in bytes, ":", the field, the value
//	sorted set  for each member: the score as C's "%.16e" prints it, ":", the member
//	stream      none, since automap never reads one whole
//
// A zero score has no sign, and an infinite one is "inf" or "-inf". The first 12 bytes of each record's SHA-1 are three
// big-endian numbers. The digest is their three sums over all records, modulo 2^32, in decimal with "-" between them.
func (e Entry) Digest() string {
	var sums [3]uint32
	add := func(record string) {
		hash := sha1.Sum([]byte(record)) //nolint:gosec // See the import.
		for i := range sums {
			sums[i] += binary.BigEndian.Uint32(hash[4*i:])
		}
	}
	if e.Type == TypeString {
		add(e.String)
	}
	for position, entry := range e.List {
		add(strconv.Itoa(position) + ":" + entry)
	}
	for _, member := range e.Set {
		add(member)
	}
	for field, value := range e.Hash {
		add(strconv.Itoa(len(field)) + ":" + field + value)
	}
	for member, score := range e.ZSet {
		add(digestScore(score) + ":" + member)
	}
	return fmt.Sprintf("%d-%d-%d", sums[0], sums[1], sums[2])
}

func digestScore(score float64) string {
	switch {
	case math.IsInf(score, 1):
		return "inf"
	case math.IsInf(score, -1):
		return "-inf"
	case score == 0:
		score = math.Abs(score)
	}
	return strconv.FormatFloat(score, 'e', 16, 64)
}
