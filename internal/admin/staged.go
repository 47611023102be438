package admin

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"encoding/gob"
	"hash"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
)

// A step ends with the op that takes it to stepArgs keys and arguments, or to stepBytes.
const (
	stepArgs  = 1000
	stepBytes = 1 << 20
)

// stagedObject is an object of an export, checked and turned into writes. Nothing is written until it is whole.
type stagedObject struct {
	// doc is the root, with its markers moved to key. deadline is in Unix milliseconds, or 0 for none.
	id, key, doc   string
	next, deadline int64
	// The ops that make the keys beneath the root come in steps of one write each. A key's marker comes before its
	// data. The last step is in ops, and the earlier ones are in the buffer.
	ops         []backend.Op
	args, bytes int
	earlier     int
	buffer      spool.Buffer
	encoder     *gob.Encoder
	digest      hash.Hash

	move move
	// open has the places that data may still be given for: the root's, and then those of each page of items on
	// the way to the last data record.
	open []map[string]layout.Kind
	// stream is the one whose closing record is still to come, if any. life is the token that all streams get.
	stream openStream
	life   string
}

// readObject reads the rest of the object that starts with the record r. The caller resets p's buffer.
func readObject(rr *recordReader, r record, from, to layout.Collection, p *stagedObject) error {
	if err := from.CheckID(r.ID); err != nil {
		return rr.bad("%v", err)
	}
	if err := checkRoot(from.Root(r.ID), r.Root); err != nil {
		return rr.bad("%v", err)
	}
	if r.Next < 0 || r.Deadline < 0 || max(r.Next, r.Deadline) >= 1<<53 {
		return rr.bad(`"next" or "deadline" is out of range`)
	}
	p.move, p.digest = move{from.Root(r.ID), to.Root(r.ID)}, sha256.New()
	doc, places := p.move.document(p.move.to, r.Root)
	p.id, p.key, p.doc = r.ID, p.move.to, doc
	p.next, p.deadline, p.life = r.Next, r.Deadline, object.NewToken()
	if err := p.mark(places); err != nil {
		return err
	}
	for count := 0; ; count++ {
		r, err := rr.next(dataRecord, doneRecord)
		if err != nil {
			return err
		}
		if err := p.stream.allows(rr, r); err != nil {
			return err
		}
		if r.Record == doneRecord {
			return rr.checkCount(r, count, "data records")
		}
		if err := p.addData(rr, r); err != nil {
			return err
		}
	}
}

// mark opens places for data, and clears their keys, so that the object inherits no orphan. Each stream gets a life.
func (p *stagedObject) mark(places []layout.Place) error {
	kinds := make(map[string]layout.Kind, len(places))
	p.open = append(p.open, kinds)
	for _, place := range places {
		kinds[place.Key] = place.Kind
		if err := p.add(place.Kind.Clear(place.Key)); err != nil {
			return err
		}
		if place.Kind.IsStream() {
			// The life is new at each import, so it is no part of the fingerprint.
			if err := p.stage(layout.BeginStreams(p.key, p.life, []string{place.Key})); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *stagedObject) addData(rr *recordReader, r record) error {
	place := layout.Place{Key: p.key, Kind: layout.KindNamed(r.Kind)}
	for _, name := range r.Path {
		place.Key = layout.Child(place.Key, name)
	}
	if place.Kind == 0 {
		return rr.bad("the kind %.40q is unknown", r.Kind)
	}
	level := slices.IndexFunc(p.open, func(kinds map[string]layout.Kind) bool { return kinds[place.Key] == place.Kind })
	if level < 0 && place.Kind.IsStream() {
		return rr.bad("the Stream at %.80q has been closed, or no document before this line has its marker under the header's name and prefix", r.Path)
	} else if level < 0 {
		return rr.bad("no document before this line has the marker of this %s at %.80q, under the header's name and prefix", place.Kind, r.Path)
	}
	p.open = p.open[:level+1]
	if place.Kind.IsStream() {
		return p.addToStream(rr, r, place)
	}
	write := place.Kind.Add(place.Key, r.Values)
	if (backend.WritePlan{Ops: []backend.Op{write}}).Validate() != nil {
		return rr.bad("the values do not fit the kind %s", place.Kind)
	}
	var beneath []layout.Place
	for values := range slices.Chunk(r.Values, place.Kind.Stride()) {
		e, err := parseElement(place, layout.Element{Name: values[0], Value: values[len(values)-1]})
		if err != nil {
			return rr.bad("%v", err)
		}
		if place.Kind.HasItems() {
			doc, places := p.move.document(layout.Child(place.Key, e.Name), e.Value)
			values[1] = layout.Envelope(e.Rank, doc)
			beneath = append(beneath, places...)
			p.next = max(p.next, e.Rank+1)
		}
	}
	if err := p.add(write); err != nil {
		return err
	}
	return p.mark(beneath)
}

// add stages an op, and counts it in the fingerprint.
func (p *stagedObject) add(write backend.Op) error {
	p.sum(write.Key)
	p.sum(write.Args...)
	return p.stage(write)
}

func (p *stagedObject) stage(write backend.Op) error {
	if p.args >= stepArgs || p.bytes >= stepBytes {
		if p.encoder == nil {
			p.encoder = gob.NewEncoder(&p.buffer)
		}
		if err := p.encoder.Encode(p.ops); err != nil {
			return err
		}
		p.ops, p.args, p.bytes, p.earlier = nil, 0, 0, p.earlier+1
	}
	p.ops, p.args = append(p.ops, write), p.args+1+len(write.Args)
	p.bytes += len(write.Key)
	for _, arg := range write.Args {
		p.bytes += len(arg)
	}
	return nil
}

// sum adds texts to the digest.
func (p *stagedObject) sum(texts ...string) {
	var framed []byte
	for _, text := range texts {
		framed = append(binary.AppendUvarint(framed, uint64(len(text))), text...)
	}
	_, _ = p.digest.Write(framed)
}

// fingerprint is a token that depends on the content alone. Call it once.
func (p *stagedObject) fingerprint() string {
	p.sum(p.doc)
	return base32.StdEncoding.EncodeToString(p.digest.Sum(nil))[:layout.TokenSize]
}

// eachEarlierStep gives visit the steps before the last.
func (p *stagedObject) eachEarlierStep(visit func([]backend.Op) error) error {
	decoder := gob.NewDecoder(p.buffer.From(0))
	for range p.earlier {
		var ops []backend.Op
		if err := decoder.Decode(&ops); err != nil {
			return err
		}
		if err := visit(ops); err != nil {
			return err
		}
	}
	return nil
}
