package admin

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// Imported counts the objects of an export by what became of them.
type Imported struct {
	Written int `json:"written"`
	// Present were there already, from an earlier import of the same content.
	Present int `json:"present"`
	// Refused have the id of another object, which stays, or an id that the hash tags do not allow.
	Refused int `json:"refused"`
	// Expired are past their deadline.
	Expired int `json:"expired"`
	// Unbuilt names the indexes that now need Reindex.
	Unbuilt []string `json:"unbuilt"`
}

type importer struct {
	*Collection
	session   *session.Session
	overwrite bool
	refused   func(error)
	// indexes are those of the export.
	indexes []string
	// writing says that the first write has been prepared.
	writing bool
	clock   serverClock
	result  Imported
}

// Import stores the objects of an export under the database's prefix and hash tags. An object appears whole or not
// at all. One whose hash tag would be empty is left out, and refused is told. So is one whose id is taken, without
// overwrite. The counts hold after an error too.
func (db Database) Import(ctx context.Context, input io.Reader, overwrite bool, refused func(error)) (Imported, error) {
	rr := newRecordReader(input)
	header, err := rr.next(headerRecord, headerRecord)
	if err != nil {
		return Imported{}, err
	}
	tags := layout.HashTags{On: header.HashTags || header.HashTagsBefore != "", Before: header.HashTagsBefore}
	if header.Version != formatVersion(tags) {
		return Imported{}, rr.bad(`the format has version %d, and this release reads version 1 without "hashTagsBefore" and version 2 with it`, header.Version)
	}
	source, err := layout.NewCollection(header.Prefix, header.Name, tags)
	if err != nil {
		return Imported{}, rr.bad("%v", err)
	}
	c, err := db.Collection(header.Name)
	if err != nil {
		return Imported{}, err
	}
	db.warnOfMissingFlag(spellingFor(header.Prefix, tags))
	im := &importer{Collection: c, session: c.begin(ctx), overwrite: overwrite, refused: refused, indexes: header.Indexes}
	err = im.objects(rr, source)
	if im.writing {
		// A Reindex may have run meanwhile, and missed the later objects.
		err = cmp.Or(err, im.unbuild())
	}
	return im.result, err
}

// warnOfMissingFlag warns if an import lacks a flag that its export had. A new prefix is no oversight.
func (db Database) warnOfMissingFlag(source spelling) {
	lostPrefix := source.prefix != "" && db.Prefix == ""
	lostTags := source.tagging != Untagged && !db.HashTags.On || source.separator != "" && db.HashTags.Before == ""
	if lostPrefix || lostTags && source.prefix == db.Prefix {
		db.warn("the export was made %s, and its objects are stored %s", source, db.spelling())
	}
}

func (im *importer) objects(rr *recordReader, source layout.Collection) error {
	for count := 0; ; count++ {
		r, err := rr.next(objectRecord, endRecord)
		if err != nil {
			return err
		}
		if r.Record == endRecord {
			if err := rr.checkCount(r, count, "objects"); err != nil {
				return err
			}
			break
		}
		var p stagedObject
		if err = readObject(rr, r, source, im.keys, &p); err == nil {
			err = fault.At(p.key, "", im.importObject(&p))
		}
		p.buffer.Reset()
		if err != nil {
			return err
		}
	}
	more, err := rr.more()
	if more {
		return rr.bad("text follows the end record: import one export at a time")
	}
	return err
}

// unbuild marks every index as incomplete, so that a query fails and does not give a part of its answer.
func (im *importer) unbuild() error {
	if err := im.store.Indexes.MarkUnbuilt(im.session, im.indexes); err != nil {
		return err
	}
	names, err := im.registered(im.session)
	if err != nil {
		return err
	}
	im.result.Unbuilt = names
	return im.store.Indexes.MarkUnbuilt(im.session, names)
}

var errTaken = fault.New(fault.ErrExists, "another object has this id: --overwrite replaces it")

// importObject writes one object, or counts why it does not.
func (im *importer) importObject(p *stagedObject) error {
	if err := im.keys.CheckID(p.id); err != nil {
		im.result.Refused++
		im.refused(fault.At(p.id, "", err))
		return nil
	}
	fingerprint := p.fingerprint()
	for range attempts {
		switch expired, err := im.expired(p); {
		case err != nil:
			return err
		case expired:
			im.result.Expired++
			return nil
		}
		h, err := readOccupant(im.session, p.key)
		evicted := ""
		if err == nil {
			evicted, err = im.findEvicted(im.session, h)
		}
		switch {
		case err != nil:
			return err
		case evicted != "":
			// A lost object holds no id.
		case h.Exists() && !im.overwrite && h.Meta.Remembers(fingerprint):
			im.result.Present++
			return nil
		case !im.store.Objects.IsVacant(h) && !im.overwrite:
			im.result.Refused++
			im.refused(fault.At(p.key, "", errTaken))
			return nil
		}
		if err := im.vacate(p.id, h); err != nil {
			return err
		}
		if err := im.deliver(im.session, p, fingerprint); !errors.Is(err, errDisplaced) {
			if err == nil {
				im.result.Written++
			}
			return err
		}
		// The deadline may be what stopped the delivery, on a node whose clock is ahead of the one that was read.
		im.clock = serverClock{}
	}
	return errDisplaced
}

// expired reports whether an object is past its deadline on the server's clock.
func (im *importer) expired(p *stagedObject) (bool, error) {
	if p.deadline == 0 {
		return false, nil
	}
	if !im.clock.isSet() {
		clock, err := readClock(im.session, p.key)
		if err != nil {
			return false, err
		}
		im.clock = clock
	}
	return im.clock.passed(p.deadline), nil
}

// vacate clears the way for an object, of the one that is there or of what that has left behind.
func (im *importer) vacate(id string, h *object.Head) (err error) {
	if !im.writing {
		if err := im.unbuild(); err != nil {
			return err
		}
		im.writing = true
	}
	switch tombstone, unfinished := h.Tombstone(); {
	case h.Exists():
		_, err = im.delete(im.session, id)
	case unfinished:
		err = im.store.Objects.Purge(im.session, tombstone)
	case h.MetaType != backend.TypeNone:
		_, err = im.write(im.session, h.Key, abandoned(h), layout.Op(backend.Unlink, layout.MetaKey(h.Key)))
	}
	return err
}
