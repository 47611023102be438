package admin

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/layout"
)

// formatVersion returns the version of the export format, which docs/cli.md describes, for a collection with these
// hash tags. A reader of version 1 ignores "hashTagsBefore". It would then take the markers for plain text, and store
// objects whose fields lead nowhere, so such an export has a version that it refuses.
func formatVersion(tags layout.HashTags) int {
	if tags.Before != "" {
		return 2
	}
	return 1
}

// The kinds of record. An export is a header, then an object, its data and a done for each object, and then an end.
const (
	headerRecord = "automap"
	objectRecord = "object"
	dataRecord   = "data"
	doneRecord   = "done"
	endRecord    = "end"
)

// record is a line of an export. Each group of fields belongs to one kind of record.
type record struct {
	Record string `json:"record"`

	Version        int      `json:"version,omitempty"`
	Name           string   `json:"name,omitempty"`
	Prefix         string   `json:"prefix,omitempty"`
	HashTags       bool     `json:"hashTags,omitempty"`
	HashTagsBefore string   `json:"hashTagsBefore,omitempty"`
	Indexes        []string `json:"indexes,omitempty"`

	ID       string `json:"id,omitempty"`
	Next     int64  `json:"next,omitempty"`
	Deadline int64  `json:"deadline,omitempty"`
	Root     string `json:"root,omitempty"`

	Path   []string `json:"path,omitempty"`
	Kind   string   `json:"kind,omitempty"`
	Base64 bool     `json:"base64,omitempty"`
	Values []string `json:"values,omitempty"`
	// LastID and Trimmed belong to the data record that closes a stream, which has no Values.
	LastID  string `json:"lastId,omitempty"`
	Trimmed string `json:"trimmed,omitempty"`

	// Count is the number of an object's data records in a done, and of objects in the end.
	Count *int `json:"count,omitempty"`
}

func recordCodec() *codec.Codec { return codec.For(reflect.TypeFor[record]()) }

// writeRecord changes the values of r if they need base64.
func writeRecord(w io.Writer, r record) error {
	if r.Base64 = slices.ContainsFunc(r.Values, func(v string) bool { return !utf8.ValidString(v) }); r.Base64 {
		for i, v := range r.Values {
			r.Values[i] = base64.StdEncoding.EncodeToString([]byte(v))
		}
	}
	line, err := recordCodec().Marshal(&r)
	if err == nil {
		_, err = io.WriteString(w, PrintableJSON(string(line))+"\n")
	}
	return err
}

// ErrBadExport is matched by the error for input that is no complete and valid export.
var ErrBadExport = errors.New("bad export")

// recordReader reads the lines of an export.
type recordReader struct {
	lines *bufio.Scanner
	// line is the number of the last line read.
	line int
}

func newRecordReader(r io.Reader) *recordReader {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), math.MaxInt32)
	return &recordReader{lines: lines}
}

// bad returns an error about the last line read.
func (rr *recordReader) bad(format string, args ...any) error {
	return fmt.Errorf("%w: line %d: %s", ErrBadExport, max(rr.line, 1), fmt.Sprintf(format, args...))
}

// more moves to the next line that is not blank.
func (rr *recordReader) more() (bool, error) {
	for rr.lines.Scan() {
		rr.line++
		if len(bytes.TrimSpace(rr.lines.Bytes())) > 0 {
			return true, rr.lines.Err()
		}
	}
	return false, rr.lines.Err()
}

// next reads a record, which must be of one of the two kinds.
func (rr *recordReader) next(kind, otherKind string) (record, error) {
	var r record
	switch more, err := rr.more(); {
	case err != nil:
		return r, err
	case !more && kind == headerRecord:
		return r, rr.bad("the input is empty")
	case !more:
		return r, rr.bad("the input stops here, before its end record: it is truncated")
	}
	err := recordCodec().Unmarshal(rr.lines.Bytes(), reflect.ValueOf(&r).Elem())
	switch {
	case kind == headerRecord && r.Record != kind:
		return r, rr.bad("this is not the header that automap export writes")
	case err != nil:
		return r, rr.bad("the record is truncated or damaged: %v", err)
	case r.Record != kind && r.Record != otherKind:
		return r, rr.bad("the record is %.40q, where %q or %q belongs", r.Record, kind, otherKind)
	}
	for i := 0; r.Base64 && i < len(r.Values); i++ {
		value, err := base64.StdEncoding.DecodeString(r.Values[i])
		if err != nil {
			return r, rr.bad("value %d is not base64", i+1)
		}
		r.Values[i] = string(value)
	}
	return r, nil
}

// checkCount compares the count in a done or an end with what was read.
func (rr *recordReader) checkCount(r record, got int, of string) error {
	if r.Count == nil {
		return rr.bad(`the record has no "count"`)
	}
	if *r.Count != got {
		return rr.bad("the count of %s is %d, and the input has %d: lines were lost or added", of, *r.Count, got)
	}
	return nil
}
