package document_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/sample"
)

const markers = `,"mail":"b:flats:1:mail {\"type\":\"list\",\"lazy\":true,\"append\":true}","visitors":"b:flats:1:visitors {\"type\":\"hash\",\"lazy\":true}"}`

func FuzzShortcutAgreesWithGeneralPath(f *testing.F) {
	for _, seed := range []string{
		`{"i":0,"json":{"id":"1","bedrooms":2` + markers + `}`,
		`{"i":-7,"json":{"id":"1","MAIL":[{"id":"m"}],"mail":3` + markers + `}`,
		`{"i":0,"json":{"id":"1","x":{"y":1` + markers + `}`,
		`{"i":0,"json":{"id":"1"},"more":{"id":"2"` + markers + `}`,
		`{"i":0,"json":{"id":"1"},"i":4,"json":{"id":"1"` + markers + `}`,
		`{"i":01,"json":{"id":"1"` + markers + `}`,
		`{"i":0,"json":{` + markers + `}`,
		`{"json":{"id":"1","name":"n"}, "i":3}`,
		`{"i":0,"json":{"id":"1","name":"` + "\xff" + `"}}`,
		`{"i":0,"json":null}`,
		`{"i":0,"json":{"id":"1"} }`,
	} {
		f.Add(seed)
	}
	m, err := model.New(reflect.TypeFor[sample.Building](), model.Options{})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, stored string) {
		reply := backend.Reply{backend.Text("1"), backend.Text(stored)}
		// The flats have markers, and the visitors have none.
		for _, place := range m.Static[:2] {
			quick, quickErr := new(document.Parser).List(place, "b:flats", reply)
			general, generalErr := document.GeneralParser().List(place, "b:flats", reply)
			if generalErr != nil {
				require.ErrorIs(t, generalErr, fault.ErrCorrupt)
				require.ErrorIs(t, quickErr, fault.ErrCorrupt)
				continue
			}
			require.NoError(t, quickErr)
			a, b := quick.Docs[0], general.Docs[0]
			require.Equal(t, b.I, a.I)
			require.Equal(t, b.Adoption, a.Adoption)
			require.True(t, place.Item.Shape.Equal(a.Value, b.Value))
		}
	})
}
