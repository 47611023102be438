package codec

import (
	stdjson "encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"
)

var numberType = reflect.TypeFor[stdjson.Number]()

// stdIsV2 says that encoding/json is built on json/v2, as from Go 1.27 or with GOEXPERIMENT=jsonv2. The JSON module
// is then an alias of the standard library.
var stdIsV2 = numberType == reflect.TypeFor[v1.Number]()

// numberHooks make the JSON module treat the standard library's Number as its own, and keep large integers in an
// any. Where the two Numbers are one type, a hook from one to the other would call itself without end.
func numberHooks() (*json.Marshalers, *json.Unmarshalers) {
	if stdIsV2 {
		return nil, json.UnmarshalFromFunc(unmarshalAny)
	}
	return json.MarshalToFunc(marshalNumber), json.JoinUnmarshalers(json.UnmarshalFromFunc(unmarshalNumber), json.UnmarshalFromFunc(unmarshalAny))
}

func marshalNumber(enc *jsontext.Encoder, n stdjson.Number) error {
	return json.MarshalEncode(enc, v1.Number(n))
}

func unmarshalNumber(dec *jsontext.Decoder, n *stdjson.Number) error {
	return json.UnmarshalDecode(dec, (*v1.Number)(n))
}

// unmarshalAny reads a number as a float64, as encoding/json does, unless that would change an integer.
func unmarshalAny(dec *jsontext.Decoder, v *any) error {
	if dec.PeekKind() != '0' {
		return errSkipHook
	}
	raw, err := dec.ReadValue()
	if err != nil {
		return err
	}
	text := string(raw)
	f, err := strconv.ParseFloat(text, 64)
	isInteger := !strings.ContainsAny(text, ".eE")
	if err != nil || isInteger && strconv.FormatFloat(f, 'f', -1, 64) != text {
		*v = stdjson.Number(text)
	} else {
		*v = f
	}
	return nil
}
