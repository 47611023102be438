// Package live reads and writes one lazy field at its place, without loading the object that has it.
//
// Each plan is guarded by the field's marker in its owner's document. That shows that the owner still exists, so a
// write never leaves an orphan behind. Where the marker is missing, the owner is gone, or was stored before the struct
// had the field, and may hold its data inline.
package live

import (
	"errors"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/assemble"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/keyspace"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Field is one call on a lazy field.
type Field struct {
	*field.Handle
	session *session.Session
	loader  *read.Loader
	key     string
	// slideDue is nil unless the call counts as a use of the object.
	slideDue *bool
}

// AsUse returns the call as one whose reads set *slideDue to whether the object's sliding deadline is to be moved.
func (f Field) AsUse(slideDue *bool) Field {
	f.slideDue = slideDue
	return f
}

// At starts a call on a field that is bound to its place.
func At(s *session.Session, h *field.Handle) Field {
	return Field{Handle: h, session: s, loader: read.LoaderOf(h.Binding.Repository), key: h.StorageKey()}
}

// Bind returns a handle for the last field on a path, and the id of the item in it if the path goes on to one.
func Bind(loader *read.Loader, path []string) (h field.Handle, item string, err error) {
	if len(path) == 0 {
		return h, "", fault.New(fault.ErrInvalid, "the path is empty: it starts with the id of an object")
	}
	objects := loader.Objects
	id := objects.Model.ID.Respell(path[0])
	key, err := objects.Key(id)
	if err != nil {
		return h, "", err
	}
	route, err := objects.Model.Route(path[1:])
	if err != nil {
		return h, "", fault.At(key, "", err)
	}
	instance := &field.Instance{Repository: loader.Repository, ID: id, RootKey: key}
	for _, hop := range route {
		h = field.Handle{Binding: &field.Binding{Instance: instance, Place: hop.Place, Hash: h.StorageKey()}, Item: item}
		item = hop.Item.ID.Respell(hop.ItemID)
	}
	return h, item, nil
}

// marked returns the guards that the field's owner exists and has the field's marker.
func (f Field) marked() []backend.Op { return f.appendMarked(nil) }

func (f Field) appendMarked(guards []backend.Op) []backend.Op {
	b := f.Binding
	args := append(make([]string, 0, 3), f.Item)
	for _, kind := range b.Kind.Compatible() {
		args = append(args, layout.MarkerMember(b.Name, f.key, kind))
	}
	if b.Hash == "" {
		return append(guards, layout.Op(backend.Contains, b.RootKey, args[1:]...))
	}
	return append(guards, layout.Exists(b.RootKey), layout.Op(backend.HContains, b.Hash, args...))
}

// maxMends ends the search for a marker in a hash that the manifest lacks, as when someone has edited that by hand.
const maxMends = 100

// untilMarked runs attempt. Each time that finds the marker missing, it runs mend and then attempt again. A key of
// the wrong type counts as a missing marker once, since the key may be left over from before the field was added.
func (f Field) untilMarked(attempt, mend func() error) error {
	for mends := range maxMends {
		err := attempt()
		if !errors.Is(err, txn.ErrUnmarked) && (mends > 0 || !fault.IsWrongType(err)) {
			return f.Locate(err)
		}
		if err := mend(); err != nil {
			return f.Locate(err)
		}
	}
	return f.Locate(errNotAccepted)
}

var errNotAccepted = fault.New(fault.ErrCorrupt, "the field's marker is there, and yet is not accepted: under WithEviction, call Reindex")

// guarded returns a reader whose plans give txn.ErrUnmarked unless the guards hold.
func (f Field) guarded(guards []backend.Op) session.Reader {
	return func(ops ...backend.Op) ([]backend.Reply, error) {
		check := object.ReadCheck{Objects: f.loader.Objects, Root: f.Binding.RootKey, Owner: f.Binding.Hash, AskSlide: f.slideDue != nil}
		if f.Binding.Kind.HasItems() {
			check.List = f.key
		}
		replies, err := check.Reader(f.session)(slices.Concat(guards, ops)...)
		if errors.Is(err, object.ErrLeftOver) {
			// The marker in that hash does not count. The list that takes its place may still be inline.
			return nil, txn.ErrUnmarked
		} else if err != nil {
			return nil, err
		}
		if check.AskSlide {
			*f.slideDue = check.SlideDue
		}
		if slices.ContainsFunc(replies[:len(guards)], func(r backend.Reply) bool { return !session.Reply{Values: r}.Holds() }) {
			return nil, txn.ErrUnmarked
		}
		return replies[len(guards):], nil
	}
}

// view runs fn with a reader for the field's key and those beneath it, and may run it again. It writes nothing: if
// the field has no marker yet, the reader shows what will be stored once it has one.
func (f Field) view(fn func(session.Reader) error) error {
	_, err := f.viewWithOwner(fn)
	return err
}

// viewWithOwner is view, and also returns the field's owner if the reader has shown data that is still inside that.
func (f Field) viewWithOwner(fn func(session.Reader) error) (inline *object.Owner, err error) {
	reader := f.guarded(f.marked())
	err = f.untilMarked(func() error { return fn(reader) }, func() error {
		owner, err := f.loader.Objects.FindOwner(f.session, f.Handle)
		switch inline = nil; {
		case err != nil:
		case owner.Inline:
			inline = owner
			reader, err = inlineReader(owner)
		case owner.Doc.Adoption != nil:
			// The marker is there, but in a spelling that its guard does not find.
			reader = f.guarded([]backend.Op{layout.Exists(owner.Key), owner.Unchanged()})
		default:
			reader = f.guarded(f.marked())
		}
		return err
	})
	return inline, err
}

// inlineReader moves the inline data of a document to its keys in a keyspace in memory, and returns a reader for that.
func inlineReader(owner *object.Owner) (session.Reader, error) {
	var keys keyspace.Keyspace
	_, err := keys.Write(backend.WritePlan{Ops: append(slices.Clip(owner.Doc.Adoption.Ops), layout.Op(backend.Set, owner.Key, ""))})
	return func(ops ...backend.Op) ([]backend.Reply, error) { return keys.Read(backend.ReadPlan{Ops: ops}) }, err
}

// Read runs one read on the field's key.
func (f Field) Read(kind backend.Kind, args ...string) (reply session.Reply, err error) {
	err = f.view(func(reader session.Reader) (err error) {
		reply, err = reader.One(layout.Op(kind, f.key, args...))
		return err
	})
	return reply, err
}

// Values runs a read whose reply has the form of that to Kind.ReadAll, and decodes it.
func (f Field) Values(kind backend.Kind, args ...string) (field.Content, error) {
	reply, err := f.Read(kind, args...)
	if err != nil {
		return field.Content{}, err
	}
	if !f.Binding.Kind.Ordered() {
		reply.Values = f.Binding.Kind.Sorted(reply.Values)
	}
	return f.Decode(reply.Values)
}

// Decode returns the values in a reply that has the form of that to Kind.ReadAll, and loads their eager Refs.
func (f Field) Decode(reply backend.Reply) (field.Content, error) {
	b := f.Binding
	content, err := document.DecodeContent(b.Field, reply)
	if err != nil || b.Item.Refs == nil {
		return content, f.Locate(err)
	}
	a := assemble.Assembler{Instance: b.Instance}
	a.Values(b.Item, content, model.Selection(nil).At(b.Place))
	return content, read.LoadRefs(f.session, a.Unloaded)
}

// Load reads the whole of a LazyList or an AppendList into its handle.
func (f Field) Load() error {
	a := assemble.Assembler{Instance: f.Binding.Instance}
	err := f.view(func(reader session.Reader) error {
		if !f.Binding.Kind.HasItems() {
			reply, err := reader.One(f.Binding.Kind.ReadAll(f.key))
			a.Lazy.Replies = map[string]backend.Reply{f.key: reply.Values}
			return err
		}
		r, err := read.Items(f.session, reader, f.Handle, nil, nil)
		if err == nil {
			a.Lazy = r.Lazy
		}
		return err
	})
	// What was loaded at this rev is still right, and the caller may have changed its items.
	if err != nil || f.State != nil && f.State.Base != nil && f.State.Rev == a.Lazy.Rev {
		return err
	}
	if err := a.Fill(f.Handle, nil); err != nil {
		return err
	}
	return read.LoadRefs(f.session, a.Unloaded)
}
