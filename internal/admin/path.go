package admin

import (
	"strings"

	"github.com/automap/automap/internal/codec"
)

// cell is one value that a root has at an indexed path.
type cell struct {
	// text is the content of a string, and the JSON of any other value.
	text string
	// blank says that the path ends at null, at an empty array or at a missing member. That is nil or the zero value,
	// and only the model knows which.
	blank bool
	// object says that the value is a JSON object, which only a type's own marshaler writes for an indexed field.
	object bool
}

// isValue reports whether the cell surely stands for a value. The empty string and an object may stand for none.
func (c cell) isValue() bool { return !c.blank && !c.object && c.text != "" }

// cellsAt returns what a JSON value has at a path: one cell, or one for each element of an array on the way.
func cellsAt(value, path string) []cell {
	if !isObject(value) {
		return []cell{{blank: true}}
	}
	members, _ := codec.Members(value)
	// A name may have dots of its own. As in the model, the longest one wins.
	next := codec.Member{Value: "null"}
	for _, m := range members {
		if strings.HasPrefix(path+".", m.Name+".") && len(m.Name) >= len(next.Name) {
			next = m
		}
	}
	values := []string{next.Value}
	if strings.HasPrefix(next.Value, "[") {
		values, _ = codec.Elements(next.Value)
	}
	if len(values) == 0 {
		return []cell{{blank: true}}
	}
	var cells []cell
	for _, value := range values {
		if rest, deeper := strings.CutPrefix(path, next.Name+"."); deeper {
			cells = append(cells, cellsAt(value, rest)...)
		} else {
			cells = append(cells, cellOf(value))
		}
	}
	return cells
}

func cellOf(value string) cell {
	if content, isString := codec.Unquote(value); isString {
		return cell{text: content}
	}
	return cell{text: value, blank: value == "null", object: isObject(value)}
}
