package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// tape holds the commands that automap was overheard to send for one building. The floor sends them again as they
// are, with no encoding or decoding.
type tape struct{ create, fetch, save commands }

// floorOwner starts the ids of the floor's buildings, and is in no other text.
const floorOwner = 99

// record leaves a building that has been through one cycle.
func record[F any](ctx context.Context, r *rig, kind flatKind[F], flats []*F) (t tape, err error) {
	rec, err := r.newRecorder()
	if err != nil {
		return t, err
	}
	defer rec.close()
	m, err := newAutomapper[F](rec.backend)
	if err != nil {
		return t, err
	}
	// The rehearsal takes the handshake and the loading of scripts off the tape.
	if err := errors.Join(m.Create(ctx, "rehearsal", flats), m.Cycle(ctx, "rehearsal", kind.editOne)); err != nil {
		return t, err
	}
	rec.take()
	id := buildingID(floorOwner, 0)
	if err := m.Create(ctx, id, flats); err != nil {
		return t, err
	}
	t.create = rec.take()
	b, err := m.repo.Fetch(ctx, id)
	if err != nil {
		return t, err
	}
	t.fetch = rec.take()
	base := b.Rev()
	kind.editOne(b.Flats)
	b.Mail.Add(letter)
	err = m.repo.Save(ctx, b)
	// A write that expects the rev that it sets can be repeated.
	t.save = rec.take().replace(base, b.Rev())
	return t, err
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

func (g graph[F]) floorFetch(ctx context.Context) (contender, error) {
	t, err := record(ctx, g.rig, g.kind, g.flats)
	if err != nil {
		return contender{}, err
	}
	var reply fmt.Stringer
	fetch := g.client.replayer(t.fetch)
	return contender{
		name: floor, reference: true,
		do:    func(int) (err error) { reply, err = fetch(ctx); return err },
		check: func() error { return g.checkRaw(reply) },
	}, nil
}

func (g graph[F]) floorCycle(ctx context.Context) (contender, error) {
	t, err := record(ctx, g.rig, g.kind, g.flats)
	if err != nil {
		return contender{}, err
	}
	var reply fmt.Stringer
	id, fetch, save := buildingID(floorOwner, 0), g.client.replayer(t.fetch), g.client.replayer(t.save)
	return contender{
		name: floor, reference: true,
		prepare: func(int) error { return g.admin.Del(ctx, mailKey(id)).Err() },
		do: func(int) (err error) {
			if reply, err = fetch(ctx); err == nil {
				_, err = save(ctx)
			}
			return err
		},
		check: func() error {
			return errors.Join(g.checkRaw(reply), checkList(ctx, g.server, mailKey(id), checkedOps, letter))
		},
	}, nil
}

func (g graph[F]) floorCreate(ctx context.Context) (contender, error) {
	t, err := record(ctx, g.rig, g.kind, g.flats)
	if err != nil {
		return contender{}, err
	}
	witness, err := newAutomapper[F](g.client.backend())
	var creates []replay
	return contender{
		name: floor, reference: true, owns: rootKey(buildingID(floorOwner, 0)),
		prepare: func(n int) error {
			for i := len(creates); i < n; i++ {
				creates = append(creates, g.client.replayer(t.create.replace(buildingID(floorOwner, 0), buildingID(floorOwner, i))))
			}
			return g.flush(ctx)
		},
		do:    func(i int) error { _, err := creates[i](ctx); return err },
		check: func() error { return checkFlats(ctx, witness, buildingID(floorOwner, checkedOps-1), g.flats) },
	}, err
}

func (g graph[F]) checkRaw(reply fmt.Stringer) error {
	return same("the number of flats in the reply", len(g.flats), strings.Count(reply.String(), "bedrooms"))
}
