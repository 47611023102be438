package codec

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

// decodeErrors returns the error of each function that reads text.
func decodeErrors(text string) map[string]error {
	type doc struct{ S string }
	into := func(c *Codec, ptr any) error { return c.Unmarshal([]byte(text), reflect.ValueOf(ptr).Elem()) }
	base := For(reflect.TypeFor[doc]())
	lenient := &Codec{lenient: base.lenient}
	lenient.needsLenient.Store(true)
	_, membersErr := Members(text)
	_, elementsErr := Elements(text)
	return map[string]error{
		"Unmarshal":         into(base, new(doc)),
		"lenient Unmarshal": into(lenient, new(doc)),
		"into any":          into(For(reflect.TypeFor[any]()), new(any)),
		"into a method":     into(For(reflect.TypeFor[defaulted]()), new(defaulted)),
		"Members":           membersErr,
		"Elements":          elementsErr,
	}
}

func TestAFaultOfEncodingIsNamed(t *testing.T) {
	for text, cause := range map[string]string{
		"\uFEFF" + `{"S":"hunter2"}`:            "a byte-order mark is at byte 0",
		`{"S":` + "\uFEFF" + `"hunter2"}`:       "a byte-order mark is at byte 5",
		`{"S":"hunter2"}` + "\uFEFF":            "a byte-order mark is at byte 15",
		`{"S":"hunter2\ud83d"}`:                 "a lone surrogate is at byte 13",
		`{"S":"\uDE00hunter2"}`:                 "a lone surrogate is at byte 6",
		`{"S":"\ud83d\ud83dhunter2"}`:           "a lone surrogate is at byte 6",
		`{"S":"\ud83d\ude00\ud83d\nhunter2"}`:   "a lone surrogate is at byte 18",
		`{"hunter2\ud83d":1}`:                   "a lone surrogate is at byte 9",
		`{"unknown":["\ud83d"],"S":hunter2}`:    "a lone surrogate is at byte 13",
		`{"S":"hunter2` + "\xe9" + `"}`:         "invalid UTF-8 at byte 13",
		`{"S":"hunter2` + "\xed\xa0\xbd" + `"}`: "invalid UTF-8 at byte 13",
		"\xff\xfe{\x00}\x00":                    "UTF-16",
		"\xfe\xff\x00{\x00}":                    "UTF-16",
		"{\x00}\x00":                            "UTF-16",
		"\x00{\x00}":                            "UTF-16",
		"\x00\x00\x00{\x00\x00\x00}":            "UTF-32",
	} {
		for path, err := range decodeErrors(text) {
			if assert.ErrorContains(t, err, cause, "%s of %q", path, text) {
				assert.NotContains(t, err.Error(), "hunter2")
			}
		}
	}
	assert.ErrorContains(t, Strings(`{"S":"\ud83d"}`, func([]string, string) {}), "a lone surrogate")
}

func TestOtherFaultsAreNotBlamedOnTheEncoding(t *testing.T) {
	for _, text := range []string{
		"", "{", "\x00\x00", `{"S":1}`, `{"S":"\uZZZZ"}`, `{"S":"\u12`, `{"S":\ud83d}`, `{"S":"\\ud83d",}`, `{"S":"\ud83d\ude00",}`,
		`{"S":"` + "\uFEFF\uFFFD" + `",}`, `{"S":` + "\uFFFD}", `{"S":"` + "\x00" + `"}`,
	} {
		assert.NoError(t, EncodingError(text), "%q", text)
	}
}
