package document

import (
	"cmp"
	"math"
	"reflect"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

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
	buffer := encodeBuffers.Get().(*[]byte)
	defer encodeBuffers.Put(buffer)
	var out []byte
	if f.Kind.Encoding() == layout.BytesOrCanonical {
		if out, err = f.Item.Codec.Canonical(v.Addr().Interface()); err != nil {
			err = fault.New(fault.ErrInvalid, "cannot encode %s: %w", f.Item.Elem, err)
		}
	} else {
		out, err = f.Item.Append((*buffer)[:0], v)
		keep(buffer, out)
	}
	text := string(out)
	if err == nil && f.Item.Shape.Custom {
		err = Unreadable(f.Item, f.Item.Codec.Decode(text, reflect.New(f.Item.Elem).Elem()))
	}
	return text, err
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

// EncodeContent returns the arguments of the op that adds content to an AppendList or a live field, or removes it.
func EncodeContent(f *model.Field, c field.Content) ([]string, error) {
	n := c.Len() + len(c.Keys) + len(c.Scores)
	budget := fault.Budget{}
	if err := budget.Spend(n, 0); err != nil {
		return nil, err
	}
	args := make([]string, 0, n)
	for i := range c.Len() {
		if err := CheckValueSize(f, c.Items.Index(i)); err != nil {
			return nil, err
		}
		var e layout.Element
		var err error
		if e.Value, err = EncodeValue(f, c.Items.Index(i)); err == nil {
			err = budget.Spend(0, len(e.Value))
		}
		if c.Keys != nil {
			e.Name = c.Keys[i]
		}
		if c.Scores != nil && err == nil {
			e.Score, err = FormatScore(c.Scores[i])
		}
		if err != nil {
			return nil, err
		}
		if f.Kind.Scored() && c.Scores == nil || f.Kind.IsStream() {
			// Members without their scores are those to remove, and the entries of a stream get their ids from the backend.
			args = append(args, e.Value)
		} else {
			args = f.Kind.AppendArgs(args, e)
		}
	}
	return args, nil
}

// AppendCap appends, to ops that add to the field at key, the op that enforces its max= tag, if it has one.
func AppendCap(ops []backend.Op, f *model.Field, root, key string) []backend.Op {
	if f.Max == 0 {
		return ops
	}
	return append(ops, layout.CapStream(root, key, f.Max))
}

// DecodeContent decodes a reply that has the form of the reply to the field's ReadAll, and keeps its order.
func DecodeContent(f *model.Field, reply backend.Reply) (field.Content, error) {
	n := len(reply) / f.Kind.Stride()
	if n == 0 || !reply[len(reply)-1].Present {
		return field.Content{}, nil
	}
	list, docs := f.Item.NewList(n)
	c := field.Content{Items: list}
	var scratch []byte
	for i := range n {
		e, v := f.Kind.ElementAt(reply, i), docs.Index(i)
		var err error
		switch {
		case f.Raw && v.Kind() == reflect.String:
			v.SetString(e.Value)
		case f.Raw:
			v.SetBytes([]byte(e.Value))
		case f.Kind.Encoding() == layout.Integer:
			number, ok := layout.ParseInt(e.Value)
			v.SetInt(number)
			if !ok {
				err = cmp.Or(codec.EncodingError(e.Value), strconv.ErrSyntax)
			}
		default:
			scratch = append(scratch[:0], e.Value...)
			err = f.Item.Codec.Unmarshal(scratch, v)
		}
		if f.Kind.Keyed() {
			c.Keys = append(c.Keys, e.Name)
		}
		if f.Kind.Scored() && err == nil {
			var score float64
			score, err = strconv.ParseFloat(e.Score, 64)
			c.Scores = append(c.Scores, score)
		}
		if err != nil {
			return field.Content{}, corrupt("a value of the %s is no %s: %w", f.Kind, f.Item.Elem, err)
		}
	}
	return c, nil
}
