package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// tape holds the commands that automap was overheard to send for one object. The floor sends them again as they are,
// with no encoding or decoding.
type tape struct {
	create, fetch commands
	// Each of the two cycles expects the rev that the other sets, so they can take turns for ever.
	cycles [2]tapedCycle
}

// tapedCycle holds what was sent before the edit, which a cache can make nothing, and what was sent after it.
type tapedCycle struct{ read, write commands }

// floorOwner starts the ids of the floor's objects, and is in no other text.
const floorOwner = 99

// record leaves an object at the rev that the tape's first cycle expects. It has had three edits, and the first cycle
// writes it as it was after two.
func (r race[C]) record(ctx context.Context, v variant) (t tape, err error) {
	rec, err := r.newRecorder()
	if err != nil {
		return t, err
	}
	defer rec.close()
	m, err := r.automapper(rec.backend, v)
	if err != nil {
		return t, err
	}
	// The rehearsal takes the handshake and the loading of scripts off the tape.
	if err := errors.Join(m.Create(ctx, "rehearsal", r.content), m.Cycle(ctx, "rehearsal", r.edit)); err != nil {
		return t, err
	}
	rec.take()
	id := objectID(floorOwner, 0)
	if err := m.Create(ctx, id, r.content); err != nil {
		return t, err
	}
	t.create = rec.take()
	if _, err := m.Fetch(ctx, id); err != nil {
		return t, err
	}
	t.fetch = rec.take()
	firstRev, err := m.CycleToRev(ctx, id, r.edit)
	if err != nil {
		return t, err
	}
	rec.take()
	var lastRev string
	for i := range t.cycles {
		lastRev, err = m.CycleToRev(ctx, id, func(content C) { t.cycles[i].read = rec.take(); r.edit(content) })
		if err != nil {
			return t, err
		}
		t.cycles[i].write = rec.take()
	}
	t.cycles[0].write = t.cycles[0].write.replace(firstRev, lastRev)
	return t, nil
}

func (cmds commands) replace(old, with string) commands {
	changed := make(commands, len(cmds))
	for i, cmd := range cmds {
		changed[i] = make([]string, len(cmd))
		for j, arg := range cmd {
			changed[i][j] = strings.ReplaceAll(arg, old, with)
		}
	}
	return changed
}

func (r race[C]) floorFetch(ctx context.Context, v variant) (contender, error) {
	t, err := r.record(ctx, v)
	if err != nil {
		return contender{}, err
	}
	var reply fmt.Stringer
	fetch := r.client.replayer(t.fetch)
	return contender{
		name: floor, reference: true,
		do:    func(int) (err error) { reply, err = fetch(ctx); return err },
		check: func() error { return r.checkRaw(reply) },
	}, nil
}

func (r race[C]) floorCycle(ctx context.Context, v variant) (contender, error) {
	t, err := r.record(ctx, v)
	if err != nil {
		return contender{}, err
	}
	var reads, writes [len(t.cycles)]replay
	for i, cycle := range t.cycles {
		if len(cycle.read) > 0 {
			reads[i] = r.client.replayer(cycle.read)
		}
		writes[i] = r.client.replayer(cycle.write)
	}
	witness, err := r.automapper(r.client.backend(), variant{})
	var (
		reply fmt.Stringer
		next  int
	)
	return contender{
		name: floor, reference: true,
		do: func(int) (err error) {
			if read := reads[next]; read != nil {
				reply, err = read(ctx)
			}
			if err == nil {
				_, err = writes[next](ctx)
			}
			next = 1 - next
			return err
		},
		check: func() error {
			// checkedOps is odd, so the first cycle's write is the last.
			err := r.checkStored(ctx, witness, objectID(floorOwner, 0), r.edited(2))
			if v.caches {
				return err
			}
			return errors.Join(err, r.checkRaw(reply))
		},
	}, err
}

func (r race[C]) floorCreate(ctx context.Context, v variant) (contender, error) {
	t, err := r.record(ctx, v)
	if err != nil {
		return contender{}, err
	}
	witness, err := r.automapper(r.client.backend(), variant{})
	var creates []replay
	return contender{
		name: floor, reference: true, owns: rootKey(objectID(floorOwner, 0)),
		prepare: func(n int) error {
			for i := len(creates); i < n; i++ {
				creates = append(creates, r.client.replayer(t.create.replace(objectID(floorOwner, 0), objectID(floorOwner, i))))
			}
			return r.flush(ctx)
		},
		do:    func(i int) error { _, err := creates[i](ctx); return err },
		check: func() error { return r.checkStored(ctx, witness, objectID(floorOwner, checkedOps-1), r.content) },
	}, err
}

func (r race[C]) checkRaw(reply fmt.Stringer) error {
	return same("the number of items in the reply", r.items, strings.Count(reply.String(), r.itemMark))
}
