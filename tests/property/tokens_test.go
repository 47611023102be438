package property_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
)

const tokenSize = 16

// tokenNames holds the name of each token so far: "<1>", "<2>" and so on, in the order in which they were first seen.
type tokenNames map[string]string

// normalize returns a dump with names in place of the tokens in meta hashes and index entries.
func (n tokenNames) normalize(dump backend.Dump) backend.Dump {
	out := maps.Clone(dump)
	for _, key := range slices.Sorted(maps.Keys(dump)) {
		entry := dump[key]
		if strings.HasSuffix(key, "::meta") {
			entry.Hash = n.inMeta(entry.Hash)
			out[key] = entry
		}
	}
	for key, entry := range dump {
		if strings.Contains(key, "::index:") {
			entry.ZSet = n.inIndex(entry.ZSet)
			out[key] = entry
		}
	}
	return out
}

func (n tokenNames) inMeta(meta map[string]string) map[string]string {
	out := maps.Clone(meta)
	for _, field := range slices.Sorted(maps.Keys(meta)) {
		if field != "rev" && field != "revs" && field != "fence" && !strings.HasPrefix(field, "ix:") {
			continue
		}
		out[field] = ""
		for token := range slices.Chunk([]byte(meta[field]), tokenSize) {
			if n[string(token)] == "" {
				n[string(token)] = "<" + strconv.Itoa(len(n)+1) + ">"
			}
			out[field] += n[string(token)]
		}
	}
	return out
}

// inIndex leaves a token that no meta hash has held as it is, so that a dead entry shows.
func (n tokenNames) inIndex(index map[string]float64) map[string]float64 {
	out := map[string]float64{}
	for member, score := range index {
		at := strings.LastIndexByte(member, 0) + 1
		if name, ok := n[member[at:]]; ok {
			member = member[:at] + name
		}
		out[member] = score
	}
	return out
}
