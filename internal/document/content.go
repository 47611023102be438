package document

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// isMember reports whether the field's values are compared by their stored text.
func isMember(f *model.Field) bool { return f.Kind == layout.Set || f.Kind == layout.SortedSet }

// EncodeValue returns the stored text of an addressable entry of an AppendList, or value of a live field.
func EncodeValue(f *model.Field, element reflect.Value) (string, error) {
	v, err := f.Item.Open(element)
	switch {
	case err != nil:
		return "", err
	case f.Raw && v.Kind() == reflect.String:
		return v.String(), nil
	case f.Raw:
		return string(v.Bytes()), nil
	}
	var out []byte
	if isMember(f) {
		if out, err = f.Item.Codec.Canonical(v.Addr().Interface()); err != nil {
			err = fault.New(fault.ErrInvalid, "cannot encode %s: %w", f.Item.Elem, err)
		}
	} else {
		out, err = f.Item.Marshal(v)
	}
	if err == nil && f.Item.Shape.Custom {
		err = Unreadable(f.Item, f.Item.Codec.Unmarshal(out, reflect.New(f.Item.Elem).Elem()))
	}
	return string(out), err
}

// Unreadable turns the error of decoding what was just encoded into the reason not to store it. It keeps nil.
func Unreadable(d *model.Doc, err error) error {
	if err == nil {
		return nil
	}
	// The cause is not wrapped, since it may be of another class.
	return fault.New(fault.ErrInvalid, "a %s could be written but not read back, so check its marshalers: %s", d.Elem, err.Error())
}

// FormatScore returns a score as an argument.
func FormatScore(score float64) (string, error) {
	if math.IsNaN(score) {
		return "", fault.New(fault.ErrInvalid, "a score is NaN")
	}
	if score == 0 {
		// Servers differ on whether they keep the sign.
		return "0", nil
	}
	return strconv.FormatFloat(score, 'g', -1, 64), nil
}

// EncodeContent returns the arguments of the op that adds content to a field that is not a hash of items.
func EncodeContent(f *model.Field, c field.Content) ([]string, error) {
	n := c.Len() + len(c.Keys) + len(c.Scores)
	budget := fault.Budget{}
	if err := budget.Spend(n, 0); err != nil {
		return nil, err
	}
	args := make([]string, 0, n)
	for i := range c.Len() {
		text, err := EncodeValue(f, c.Items.Index(i))
		if err == nil {
			err = budget.Spend(0, len(text))
		}
		if c.Keys != nil {
			args = append(args, c.Keys[i])
		}
		if c.Scores != nil && err == nil {
			var score string
			score, err = FormatScore(c.Scores[i])
			args = append(args, score)
		}
		if err != nil {
			return nil, err
		}
		args = append(args, text)
	}
	return args, nil
}

// DecodeContent reads a reply of entries, of members, of keys and values, or of members and scores, as the kind of
// field has it. An absent value is left out. The order is kept.
func DecodeContent(f *model.Field, reply backend.Reply) (field.Content, error) {
	step, at := 1, 0
	switch f.Kind {
	case layout.Map:
		step, at = 2, 1
	case layout.SortedSet:
		step = 2
	default:
	}
	n := len(reply) / step
	if n == 0 || !reply[at].Present {
		return field.Content{}, nil
	}
	list, docs := f.Item.NewList(n)
	c := field.Content{Items: list}
	var scratch []byte
	for i := range n {
		text, v := reply[i*step+at].Text, docs.Index(i)
		var err error
		switch {
		case f.Raw && v.Kind() == reflect.String:
			v.SetString(text)
		case f.Raw:
			v.SetBytes([]byte(text))
		case f.Kind == layout.Counter:
			n, ok := layout.ParseInt(text)
			if v.SetInt(n); !ok {
				err = cmp.Or(codec.EncodingError(text), strconv.ErrSyntax)
			}
		default:
			scratch = append(scratch[:0], text...)
			err = f.Item.Codec.Unmarshal(scratch, v)
		}
		if f.Kind == layout.Map {
			c.Keys = append(c.Keys, reply[2*i].Text)
		}
		if f.Kind == layout.SortedSet && err == nil {
			var score float64
			score, err = strconv.ParseFloat(reply[2*i+1].Text, 64)
			c.Scores = append(c.Scores, score)
		}
		if err != nil {
			return field.Content{}, corrupt("a value of the %s is no %s: %w", f.Kind, f.Item.Elem, err)
		}
	}
	return c, nil
}

// Sorted returns the reply to Kind.ReadAll in one order on every backend: sets and maps by text, sorted sets by rank.
func Sorted(kind layout.Kind, reply backend.Reply) backend.Reply {
	switch kind {
	case layout.Set:
		return slices.SortedFunc(slices.Values(reply), func(a, b backend.Value) int { return cmp.Compare(a.Text, b.Text) })
	case layout.Map:
		return slices.Concat(slices.SortedFunc(slices.Chunk(reply, 2), func(a, b backend.Reply) int { return cmp.Compare(a[0].Text, b[0].Text) })...)
	case layout.SortedSet:
		score := func(pair backend.Reply) float64 {
			f, _ := strconv.ParseFloat(pair[len(pair)-1].Text, 64)
			return f
		}
		return slices.Concat(slices.SortedFunc(slices.Chunk(reply, 2), func(a, b backend.Reply) int {
			return cmp.Or(cmp.Compare(score(a), score(b)), cmp.Compare(a[0].Text, b[0].Text))
		})...)
	default:
		return reply
	}
}
