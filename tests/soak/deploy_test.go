package soak_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// This file has the rounds in which an old and a new version of a program share a profile, as during a deploy.

const (
	profileUpdate = "profile: Update"
	profileSave   = "profile: Save"
	drawerUpdate  = "profile: UpdateItem"
	profileFetch  = "profile: Fetch"
	dustAppend    = "profile: Append beneath a list that is being dropped"
	profilePurge  = "profile: a Save that only drops"
	// byOld and byNew follow the name of a call that both versions make.
	byOld, byNew = ", old struct", ", new struct"

	profileID = "1"
	// firstToken is that of the old write which creates the profile.
	firstToken = "first"
)

func deployCalls() []string {
	names := []string{dustAppend, profilePurge}
	for _, name := range []string{profileUpdate, profileSave, drawerUpdate, profileFetch} {
		names = append(names, name+byOld, name+byNew)
	}
	return names
}

// What follows the root in the keys that the new version keeps, and in those that it drops.
var (
	keptKeys    = []string{"", metaSuffix, ":drawers", ":log", ":parts", ":shapes"}
	droppedKeys = []string{":attic", ":attic:a:things", ":attic:a:dust", ":parts:a:scraps", ":drawers:a:scraps"}
)

// deploy is a round on a profile.
type deploy struct {
	*round
	root string

	mu sync.Mutex
	// outcomes has that of each write, by its token.
	outcomes map[string]outcome
	// purgedAfter has the last tokens of the documents that a Save which only drops was made from.
	purgedAfter map[string]bool
}

// program is one client's version of the program. T is the type of its profile, and P that of its part.
type program[T, P any] struct {
	version
	client *client
	deploy *deploy
	repo   *automap.Repository[T]
	// by is byOld or byNew, and whole loads all that the struct has.
	by    string
	whole automap.Option
}

// programs is a client's access to a profile through both versions. It uses only one, unless it is the auditor.
type programs struct {
	old program[oldProfile, oldPart]
	new program[newProfile, newPart]
}

func (d *deploy) open(c *client, b backend.Backend) (*programs, error) {
	options := slices.Clip(append(d.ownOptions(c.chance(0.5)), automap.WithName("profile")))
	oldRepo, oldErr := automap.NewRepository[oldProfile](b, append(options, oldVersion.variants())...)
	newRepo, newErr := automap.NewRepository[newProfile](b, append(options, newVersion.variants(), dropped)...)
	return &programs{
		program[oldProfile, oldPart]{oldVersion, c, d, oldRepo, byOld, automap.With("log", "parts.scraps", "drawers.scraps")},
		program[newProfile, newPart]{newVersion, c, d, newRepo, byNew, automap.With("log", "drawers")},
	}, errors.Join(oldErr, newErr)
}

func (r *round) playDeploy() error {
	d := &deploy{
		round: r, root: r.rootKey(&collection{segment: "profile"}, 1),
		outcomes: map[string]outcome{firstToken: ok}, purgedAfter: map[string]bool{},
	}
	auditor, err := d.open(r.newClient(6, "auditor", conditions{}), r.direct)
	if err == nil {
		err = auditor.create()
	}
	if err != nil {
		return err
	}
	clients, access, err := startClients(r, 6, d.open)
	if err != nil {
		return err
	}
	err = r.whileSlotsMove([]string{d.root}, nil, func() {
		r.underFaults(clients, func(c *client) {
			p := access[c]
			calls := []func(){p.old.update, p.old.save, p.old.updateDrawer, p.old.fetch, p.old.fetch, p.appendDust}
			// The drivers alternate, so each half has both.
			if slices.Index(clients, c) >= len(clients)/2 {
				calls = []func(){p.new.update, p.new.save, p.new.updateDrawer, p.new.fetch, p.purge}
			}
			for range 6 {
				time.Sleep(c.between(0, time.Millisecond))
				pick(c, calls)()
			}
		})
	})
	if err != nil {
		return err
	}
	d.audit(auditor)
	return nil
}

// audit checks the profile as the clients have left it. Then it fills all that is dropped, and purges it.
func (d *deploy) audit(auditor *programs) {
	d.insist(wrongProfile, auditor.old.checkWrites)
	d.insist(wrongProfile, auditor.new.checkWrites)
	d.insist(strayKey, d.checkKeys)
	auditor.old.update()
	auditor.old.updateDrawer()
	auditor.appendDust()
	d.insist(droppedKeyLeft, auditor.checkPurge)
	d.insist(wrongProfile, auditor.old.checkWrites)
	d.insist(leftKey, func(ctx context.Context) error {
		return d.empty(ctx, func(ctx context.Context) error { return auditor.new.repo.Delete(ctx, profileID) })
	})
}

func (p *programs) create() error {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	drawer := &oldPart{ID: itemID}
	drawer.edit(firstToken)
	value := &oldProfile{profileFields: profileFields{ID: 1}, Parts: automap.List[*oldPart]{{ID: itemID}}, Drawers: automap.LazyListOf(drawer)}
	value.edit(firstToken)
	return p.old.repo.Save(ctx, value)
}

// write makes a call that stores its token, and notes its outcome. The call is repeated while that is unknown, if it can be.
func (p program[T, P]) write(name string, repeatable bool, prepare func(token string) func(context.Context) error) {
	c, d := p.client, p.deploy
	token := c.newToken() + p.mark
	call := prepare(token)
	c.call = name + p.by
	c.ambushText(d.root + metaSuffix)
	var r result
	if repeatable {
		r, _ = c.askUntilKnown(call)
	} else {
		r = c.ask(call)
	}
	if r.outcome == notFound {
		d.report(wrongProfile, "%s to %s %s %s finds nothing", r.start, r.end, r.client, r.call)
	}
	d.mu.Lock()
	d.outcomes[token] = r.outcome
	d.mu.Unlock()
	d.checkMarkers(r)
}

// someDeadline returns no option, or one whose deadline is far away. A new deadline has to reach the keys that stay.
func (c *client) someDeadline() []automap.Option {
	return pick(c, [][]automap.Option{nil, nil, {automap.TTL(longLife)}, {automap.Persist()}})
}

func (p program[T, P]) update() {
	p.write(profileUpdate, false, func(token string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := p.repo.Update(ctx, profileID, func(value *T) error { any(value).(profile).edit(token); return nil }, p.client.someDeadline()...)
			return err
		}
	})
}

func (p program[T, P]) save() {
	value := p.read()
	if value == nil {
		return
	}
	if p.mark == newMark {
		// The drawer is loaded, so this Save drops from it too, and adds no secret to it.
		p.deploy.notePurge(any(value).(profile).documents().drawer)
	}
	p.write(profileSave, true, func(token string) func(context.Context) error {
		any(value).(profile).edit(token)
		options := p.client.someDeadline()
		return func(ctx context.Context) error { return p.repo.Save(ctx, value, options...) }
	})
}

func (p program[T, P]) updateDrawer() {
	p.write(drawerUpdate, false, func(token string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := automap.UpdateItem(ctx, p.repo, automap.Path{profileID, "drawers", itemID}, func(item *P) error { any(item).(part).edit(token); return nil })
			return err
		}
	})
}

// appendDust makes a key beneath the attic, if there is one. A Save that drops the attic may have read it before.
func (p *programs) appendDust() {
	r := p.old.client.askAs(dustAppend, func(ctx context.Context) error {
		dust, err := automap.Open[automap.AppendList[string]](p.old.repo, automap.Path{profileID, "attic", itemID, "dust"})
		if err == nil {
			_, err = dust.Append(ctx, "dust")
		}
		return err
	})
	p.old.deploy.checkMarkers(r)
}

// purge saves the profile unchanged through the new version.
func (p *programs) purge() {
	value := p.new.read()
	if value == nil {
		return
	}
	c, d := p.new.client, p.new.deploy
	d.notePurge(value.documents().all()...)
	c.call = profilePurge
	c.ambushText(d.root + metaSuffix)
	r, _ := c.askUntilKnown(func(ctx context.Context) error { return p.new.repo.Save(ctx, value) })
	d.checkMarkers(r)
}

func (d *deploy) notePurge(from ...document) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, doc := range from {
		tokens := doc.tokens()
		d.purgedAfter[tokens[len(tokens)-1]] = true
	}
}

func (d *deploy) mayBePurged(token string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.purgedAfter[token]
}

func (p program[T, P]) fetch() { p.read() }

// read fetches the whole profile and checks it. It returns nil if either fails.
func (p program[T, P]) read() (value *T) {
	r := p.client.askAs(profileFetch+p.by, func(ctx context.Context) (err error) {
		value, err = p.repo.Fetch(ctx, profileID, p.whole)
		return err
	})
	var err error
	switch r.outcome {
	case ok:
		err = p.check(value)
	case notFound:
		err = errors.New("there is no profile")
	default:
		return nil
	}
	if err != nil {
		p.deploy.report(wrongProfile, "%s to %s %s %s: %v", r.start, r.end, r.client, r.call, err)
		return nil
	}
	return value
}

// check checks one snapshot by itself.
func (p program[T, P]) check(value *T) (err error) {
	docs := any(value).(profile).documents()
	if !slices.Equal(docs.root.secrets, docs.part.secrets) {
		return fmt.Errorf("the root was written by %q, and the part by %q", docs.root.tokens(), docs.part.tokens())
	}
	for _, doc := range docs.all() {
		err = errors.Join(err, doc.check(p.version, p.deploy.mayBePurged))
	}
	if hiding, isNew := any(value).(*newProfile); isNew {
		err = errors.Join(err, hiding.checkJSON())
	}
	return err
}

// checkWrites checks that the profile has each acknowledged write once, and no refused one.
func (p program[T, P]) checkWrites(ctx context.Context) error {
	value, err := p.repo.Fetch(ctx, profileID, p.whole)
	if err == nil {
		err = p.check(value)
	}
	if err != nil {
		return err
	}
	docs := any(value).(profile).documents()
	// The write that created the profile is in both.
	return checkTokens(append(docs.root.tokens(), docs.drawer.tokens()[1:]...), p.deploy.outcomes)
}

// checkMarkers checks, after a write, that a marker leads to each key of a dropped member that exists. It cannot wait for the
// audit, since an old write would take such a key back into use.
func (d *deploy) checkMarkers(after result) {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	holders := []backend.Op{{Kind: backend.Get, Key: d.root}}
	for _, list := range []string{":attic", ":parts", ":drawers"} {
		holders = append(holders, backend.Op{Kind: backend.HGetAll, Key: d.root + list})
	}
	ops := slices.Clone(holders)
	for _, suffix := range droppedKeys {
		ops = append(ops, backend.Op{Kind: backend.Type, Key: d.root + suffix})
	}
	replies, err := d.read(ctx, ops...)
	if err != nil {
		d.report(wrongError, "reading the keys of %q: %v", d.root, err)
		return
	}
	var documents string
	for _, value := range slices.Concat(replies[:len(holders)]...) {
		documents += value.Text + "\n"
	}
	for i, keyType := range replies[len(holders):] {
		if key := d.root + droppedKeys[i]; isKey(keyType) && !strings.Contains(documents, `"`+key+" ") {
			d.report(droppedKeyLeft, "at %s, after %s %s (%s), nothing leads to %q:\n%s", now(), after.client, after.call, after.outcome, key, documents)
		}
	}
}

// checkPurge purges the collection as docs/models.md advises, and checks that nothing dropped is left.
func (p *programs) checkPurge(ctx context.Context) error {
	d := p.new.deploy
	for value, err := range p.new.repo.All(ctx, p.new.whole) {
		if err == nil {
			err = p.new.check(value)
		}
		if err == nil {
			d.notePurge(value.documents().all()...)
			err = p.new.repo.Save(ctx, value)
		}
		if err != nil {
			return err
		}
	}
	left, err := p.old.repo.Fetch(ctx, profileID)
	if err != nil {
		return err
	}
	keys, err := d.keys(ctx)
	keys = slices.DeleteFunc(keys, func(key string) bool {
		return slices.Contains(keptKeys, strings.TrimPrefix(key, d.root)) || isLease(key)
	})
	if len(keys) > 0 || len(left.Fax) > 0 {
		return fmt.Errorf("a purge has left the keys %q and the fax %q", keys, left.Fax)
	}
	return err
}
