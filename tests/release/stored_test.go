package release_test

import (
	"regexp"
	"strings"
	"time"

	"github.com/automap/automap/backend"
)

// What differs between two runs of one script.
var (
	token     = regexp.MustCompile(`[A-Z2-7]{16}`)
	writeTime = regexp.MustCompile(`"(created|updated|seen)":"[^"]+"`)
	// age is the time of creation in an entry of WithLimit's index: in a member, or in a field of the meta hash.
	age = regexp.MustCompile(`^(ix:,age:)?1[0-9a-f]{24}`)
)

// masked returns what is stored with placeholders for tokens and for the times of writes, and with each deadline as
// the hours that are left.
func masked(dump backend.Dump) backend.Dump {
	for key, entry := range dump {
		if entry.Deadline != 0 {
			entry.Deadline = int64(time.Until(time.UnixMilli(entry.Deadline)).Round(time.Hour).Hours())
		}
		entry.String = writeTime.ReplaceAllString(entry.String, `"$1":"TIME"`)
		switch {
		case strings.HasSuffix(key, "::meta"):
			fields := map[string]string{}
			for field, value := range entry.Hash {
				fields[age.ReplaceAllString(field, "${1}TIME")] = token.ReplaceAllString(value, "TOKEN")
			}
			entry.Hash = fields
		case strings.Contains(key, "::index:"):
			members := map[string]float64{}
			for member, score := range entry.ZSet {
				if strings.HasSuffix(key, ",age") {
					member = age.ReplaceAllString(member, "TIME")
				}
				members[token.ReplaceAllString(member, "TOKEN")] = score
			}
			entry.ZSet = members
		}
		dump[key] = entry
	}
	return dump
}
