package layout

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
)

// maxOrder bounds an item's i, so that JavaScript reads it exactly and arithmetic on it cannot overflow.
const maxOrder = 1 << 53

// Envelope returns the hash value for an item with order number i.
func Envelope(i int64, doc string) string {
	return string(AppendEnvelopeStart(make([]byte, 0, 64), i)) + doc + "}"
}

// AppendEnvelopeStart appends what an envelope has before its document. After that it has a closing brace.
func AppendEnvelopeStart(dst []byte, i int64) []byte {
	return append(strconv.AppendInt(append(dst, `{"i":`...), i, 10), `,"json":`...)
}

// CutEnvelope takes apart a value spelled as Envelope spells it, without parsing. The result is right if doc turns
// out to be valid JSON.
func CutEnvelope(value string) (i int64, doc string, ok bool) {
	rest, ok := strings.CutPrefix(value, `{"i":`)
	comma := strings.IndexByte(rest, ',')
	if !ok || comma < 0 {
		return 0, "", false
	}
	i, ok = ParseInt(rest[:comma])
	doc, named := strings.CutPrefix(rest[comma:], `,"json":`)
	doc, closed := strings.CutSuffix(doc, "}")
	return i, doc, ok && named && closed && -maxOrder < i && i < maxOrder
}

// OpenEnvelope takes apart any valid spelling of an envelope.
func OpenEnvelope(value string) (i int64, doc string, err error) {
	members, err := codec.Members(value)
	if err != nil {
		return 0, "", fault.New(fault.ErrCorrupt, "an item: %w", err)
	}
	numbered := false
	for _, m := range members {
		switch m.Name {
		case "i":
			i, numbered = ParseInt(m.Value)
		case "json":
			doc = m.Value
		}
	}
	if !numbered || i <= -maxOrder || i >= maxOrder || doc == "" {
		return 0, "", fault.New(fault.ErrCorrupt, `an item lacks its integer "i" or its "json"`)
	}
	return i, doc, nil
}

// CompareItems gives the order of a list: by i, and then by hash field.
func CompareItems(i int64, field string, j int64, other string) int {
	if i != j {
		return cmp.Compare(i, j)
	}
	return strings.Compare(field, other)
}

// ParseInt reads an int64 as both Redis and JSON do: with no plus sign and no leading zero.
func ParseInt(text string) (int64, bool) {
	// Atoi is several times as fast on short numbers, but an int may be too small.
	short, err := strconv.Atoi(text)
	n := int64(short)
	if err != nil {
		n, err = strconv.ParseInt(text, 10, 64)
	}
	return n, err == nil && text[0] != '+' && (text == "0" || strings.TrimPrefix(text, "-")[0] != '0')
}
