package keyspace

import (
	"strings"

	"github.com/automap/automap/backend"
)

// scanQuoted executes an HScanQuoted, in one page.
func scanQuoted(v *value, args []string) backend.Reply {
	text, all := args[2], args[3] != "0"
	reply := count(0)
	for field, held := range v.hash {
		found := quotedWith(held, text)
		for _, quoted := range found {
			reply = append(reply, backend.Text(field), backend.Text(quoted))
		}
		if all && len(found) == 0 {
			reply = append(reply, backend.Text(field), backend.Value{})
		}
	}
	return reply
}

// quotedWith returns the quoted strings of a value in which text occurs.
func quotedWith(held, text string) (found []string) {
	open := -1
	for i := 0; i < len(held); i++ {
		switch {
		case held[i] == '\\':
			i++
		case held[i] != '"':
		case open < 0:
			open = i
		default:
			if strings.Contains(held[open:i+1], text) {
				found = append(found, held[open:i+1])
			}
			open = -1
		}
	}
	return found
}
