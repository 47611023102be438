package admin

import (
	"bufio"
	"context"
	"encoding/base64"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
)

// Get writes an object as one line of JSON, with each marker replaced by its field. It writes nothing of an object
// that is missing, damaged, or changed during each attempt.
func (c *Collection) Get(ctx context.Context, id string, w io.Writer) error {
	s := c.begin(ctx)
	return c.snapshot(s, id, w, new(spool.Buffer), func(h *object.Head, w io.Writer) error {
		a := assembler{c.strictReader(s, h.Key), bufio.NewWriter(w)}
		if err := a.documents([]string{h.Key}, []string{h.Root}, ""); err != nil {
			return err
		}
		_ = a.out.WriteByte('\n')
		return a.out.Flush()
	})
}

type assembler struct {
	*reader
	// out keeps its first error until Flush.
	out *bufio.Writer
}

func (a assembler) print(text string) { _, _ = a.out.WriteString(PrintableJSON(text)) }

// documents writes the documents at the keys with commas between them, and the separator before the first.
func (a assembler) documents(keys, docs []string, separator string) error {
	templates := make([]template, len(docs))
	var places []layout.Place
	for i, doc := range docs {
		templates[i] = cut(keys[i], doc)
		places = append(places, templates[i].places...)
	}
	next := a.open(places)
	for _, t := range templates {
		a.print(separator)
		a.print(t.texts[0])
		for _, text := range t.texts[1:] {
			f, err := next()
			if err == nil {
				err = a.field(f)
			}
			if err != nil {
				return err
			}
			a.print(text)
		}
		separator = ","
	}
	return nil
}

func (a assembler) field(f *object.Cursor) error {
	separator, end, empty := "[", "]", "[]"
	switch {
	case f.Kind.Keyed():
		separator, end, empty = "{", "}", "{}"
	case f.Kind.Single() && f.Kind.Encoding() == layout.Integer:
		separator, end, empty = "", "", "0"
	case f.Kind.Single():
		separator, end, empty = "", "", "null"
	}
	err := a.pages(f, func(page []element) error {
		first := separator
		separator = ","
		keys, docs := make([]string, len(page)), make([]string, len(page))
		if f.Kind.HasItems() {
			for i, item := range page {
				keys[i], docs[i] = layout.Child(f.Key, item.Name), item.Value
			}
			return a.documents(keys, docs, first)
		}
		for _, e := range page {
			a.print(first)
			a.print(elementJSON(f.Kind, e))
			first = ","
		}
		return nil
	})
	if separator != "," {
		end = empty
	}
	a.print(end)
	return err
}

func elementJSON(kind layout.Kind, e element) string {
	value := e.Value
	if kind.Encoding() != layout.JSON && kind.Encoding() != layout.Integer {
		value = liveJSON(value)
	}
	switch {
	case kind.IsStream():
		return `{"id":` + codec.Quote(e.Name) + `,"value":` + value + "}"
	case kind.Scored():
		return `{"member":` + value + `,"score":` + liveJSON(shortScore(e.Score)) + "}"
	case kind.Keyed() && !utf8.ValidString(e.Name):
		return codec.Quote(strconv.Quote(e.Name)) + ":" + value
	case kind.Keyed():
		return codec.Quote(e.Name) + ":" + value
	}
	return value
}

// liveJSON shows a value of a live field. Only the model knows whether that is JSON, text or bytes, so the content
// decides. Bytes become base64, as in encoding/json.
func liveJSON(value string) string {
	switch {
	case isJSON(value):
		return value
	case utf8.ValidString(value):
		return codec.Quote(value)
	}
	return `"` + base64.StdEncoding.EncodeToString([]byte(value)) + `"`
}

// shortScore gives a score one spelling on every server.
func shortScore(text string) string {
	score, _ := strconv.ParseFloat(text, 64)
	return strconv.FormatFloat(score, 'g', -1, 64)
}
