package admin

import (
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/streamid"
)

// openStream is a stream of which an import has read entries, and not yet the closing record. The zero value is none.
type openStream struct {
	path   []string
	newest streamid.ID
}

// allows refuses any record that would leave the stream without its closing one.
func (o openStream) allows(rr *recordReader, r record) error {
	if o.path != nil && (r.Record != dataRecord || !slices.Equal(r.Path, o.path)) {
		return rr.bad("the Stream at %.80q lacks its closing record, which has no values", o.path)
	}
	return nil
}

// addToStream stages a data record of a stream. The server would skip an entry that is out of order, so that is checked here.
func (p *stagedObject) addToStream(rr *recordReader, r record, place layout.Place) error {
	switch {
	case len(r.Values) == 0:
		return p.closeStream(rr, r, place)
	case len(r.Values)%place.Kind.Stride() != 0:
		return rr.bad("the values do not fit the kind %s", place.Kind)
	case r.LastID != "" || r.Trimmed != "":
		return rr.bad(`"lastId" and "trimmed" belong in a record with no values`)
	}
	for entry := range slices.Chunk(r.Values, place.Kind.Stride()) {
		e, err := parseElement(place, layout.Element{Name: entry[0], Value: entry[1]})
		if err != nil {
			return rr.bad("%v", err)
		}
		id := streamid.Of(e.Name)
		if id.Compare(p.stream.newest) <= 0 {
			return rr.bad("the id %s does not come after %s", id, p.stream.newest)
		}
		p.stream = openStream{path: r.Path, newest: id}
	}
	return p.add(place.Kind.Add(place.Key, r.Values))
}

// closeStream stages the last id and the trim mark.
func (p *stagedObject) closeStream(rr *recordReader, r record, place layout.Place) error {
	last, err := parseEntryID(r.LastID)
	if err != nil && r.LastID != "" {
		return rr.bad(`"lastId": %v`, err)
	}
	if last.Compare(p.stream.newest) < 0 {
		return rr.bad(`the entry %s is past "lastId"`, p.stream.newest)
	}
	// A new entry below the trim mark would look to its readers as if they had fallen behind.
	if trimmed, err := parseEntryID(r.Trimmed); err == nil && trimmed.Compare(last) > 0 {
		last = trimmed
	}
	var ops []backend.Op
	if last != p.stream.newest {
		// A stream remembers the id of an entry that is deleted. Unlike XSETID, this needs no key and no further permission.
		ops = append(ops, place.Kind.Add(place.Key, []string{last.String(), "null"}), layout.Op(backend.XDel, place.Key, last.String()))
	}
	if _, ok := streamid.Parse(r.Trimmed); ok {
		ops = append(ops, layout.Op(backend.HSet, layout.MetaKey(p.key), layout.StreamTrim(p.key, place.Key), r.Trimmed))
	} else if r.Trimmed != "" {
		return rr.bad(`"trimmed": %.50q is not an id`, r.Trimmed)
	}
	for _, op := range ops {
		if err := p.add(op); err != nil {
			return err
		}
	}
	p.stream = openStream{}
	delete(p.open[len(p.open)-1], place.Key)
	return nil
}
