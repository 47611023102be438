package codec

import (
	"encoding/base64"
	"math"
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// Exceeds reports whether the JSON of v, from Marshal or from Canonical, is certain to be longer than limit bytes. It
// encodes and copies nothing, and calls no method of v, so what a marshaler would write counts as one byte. v must
// not contain itself.
func (c *Codec) Exceeds(v reflect.Value, limit int) bool {
	// JSON is at most about this many times its estimate, as when all its numbers have the most digits.
	const growth = 16
	if c.estimate.of(v, limit/growth) <= limit/growth {
		return false
	}
	// Counting escapes means reading every string, so it comes only if the lengths do not decide.
	byLengths, withEscapes := meter{left: limit}, meter{left: limit, escapes: true}
	return byLengths.runsOut(v) || withEscapes.runsOut(v)
}

// meter counts down bytes that are certain to be in a value's JSON. It stops early once left is negative.
type meter struct {
	left int
	// escapes asks to count what escaping adds to a string.
	escapes bool
}

func (m *meter) runsOut(v reflect.Value) bool {
	m.value(v, layoutOf(v.Type()))
	return m.left < 0
}

// sizeLayout is what a meter needs to know of a type.
type sizeLayout struct {
	// unknown says that the type's methods decide what is written.
	unknown bool
	// base64 says that the type is a slice of plain bytes.
	base64 bool
	fields []sizedField
}

type sizedField struct {
	Field
	// mayBeOmitted is set by omitempty and omitzero.
	mayBeOmitted bool
}

var sizeLayouts sync.Map // reflect.Type → *sizeLayout

func layoutOf(t reflect.Type) *sizeLayout {
	if l, ok := sizeLayouts.Load(t); ok {
		return l.(*sizeLayout)
	}
	// Canonical respells a Number, which can shorten it.
	l := &sizeLayout{unknown: t == numberType || EncodesItself(t)}
	l.base64 = t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !EncodesItself(t.Elem())
	if t.Kind() == reflect.Struct && !l.unknown {
		for _, f := range membersOf(t).Fields {
			_, options, _ := strings.Cut(f.Tag.Get("json"), ",")
			omits := strings.Contains(options, "omit")
			// A format changes the spelling, and an IsZero method can leave out a field of any size.
			if !strings.Contains(options, "format") && (!omits || !hasIsZero(f.Type)) {
				l.fields = append(l.fields, sizedField{f, omits})
			}
		}
	}
	sizeLayouts.Store(t, l)
	return l
}

func hasIsZero(t reflect.Type) bool {
	zeroer := reflect.TypeFor[interface{ IsZero() bool }]()
	return t.Implements(zeroer) || implementsAny(t, zeroer)
}

func (m *meter) value(v reflect.Value, l *sizeLayout) {
	var digits [32]byte
	switch kind := v.Kind(); {
	case v.Type() == timeType:
		m.left -= len(`"2006-01-02T15:04:05Z"`)
	case l.unknown:
		m.left--
	case v.CanInt():
		m.left -= len(strconv.AppendInt(digits[:0], v.Int(), 10))
	case v.CanUint():
		m.left -= len(strconv.AppendUint(digits[:0], v.Uint(), 10))
	case v.CanFloat():
		// The digits without a sign, point or exponent are in any spelling.
		mantissa, _, _ := strings.Cut(string(strconv.AppendFloat(digits[:0], math.Abs(v.Float()), 'e', -1, v.Type().Bits())), "e")
		m.left -= max(len(mantissa)-len("."), 1)
	case kind == reflect.Bool:
		m.left -= len("true")
	case kind == reflect.String:
		m.text(v.String())
	case l.base64:
		m.left -= base64.StdEncoding.EncodedLen(v.Len()) + len(`""`)
	case kind == reflect.Slice, kind == reflect.Array:
		m.elements(v)
	case kind == reflect.Map:
		m.entries(v)
	case kind == reflect.Struct:
		m.fields(v, l)
	case (kind == reflect.Pointer || kind == reflect.Interface) && !v.IsNil():
		m.value(v.Elem(), layoutOf(v.Elem().Type()))
	default:
		m.left -= len("null")
	}
}

func (m *meter) text(text string) {
	m.left -= len(text) + len(`""`)
	if !m.escapes || m.left < 0 {
		return
	}
	for _, c := range []byte(text) {
		switch {
		case c >= ' ' && c != '"' && c != '\\':
		case c >= ' ', c == '\b', c == '\f', c == '\n', c == '\r', c == '\t':
			m.left--
		default:
			m.left -= len(`\u0000`) - 1
		}
	}
}

func (m *meter) elements(v reflect.Value) {
	// Each element has a comma or a bracket after it.
	m.left -= v.Len()
	elem := layoutOf(v.Type().Elem())
	for i := 0; m.left >= 0 && i < v.Len(); i++ {
		m.value(v.Index(i), elem)
	}
}

func (m *meter) entries(v reflect.Value) {
	m.left -= v.Len() * len(":,")
	key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	keyLayout, elemLayout := layoutOf(key.Type()), layoutOf(elem.Type())
	for it := v.MapRange(); m.left >= 0 && it.Next(); {
		key.SetIterKey(it)
		elem.SetIterValue(it)
		if key.Kind() != reflect.Pointer && key.Kind() != reflect.Interface {
			m.value(key, keyLayout)
		}
		m.value(elem, elemLayout)
	}
}

func (m *meter) fields(v reflect.Value, l *sizeLayout) {
	m.left--
	for i := range l.fields {
		f := &l.fields[i]
		// A field behind a nil embedded pointer is not written.
		field, err := v.FieldByIndexErr(f.Index)
		if err == nil && (!f.mayBeOmitted || !isEmpty(field)) {
			m.left -= len(f.JSONName) + len(`"":,`)
			m.value(field, layoutOf(f.Type))
		}
	}
}

// isEmpty is true for all that omitempty or omitzero leaves out.
func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}
