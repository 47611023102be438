package soak_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap"
)

// This file has one stored object, a profile, as the old and the new version of a program declare it. The new one hides
// the secrets from its JSON, and drops the fax, the attic and the scraps of each part.

type oldProfile struct {
	automap.Root
	profileFields
	Secrets []string                   `json:"pw"`
	Parts   automap.List[*oldPart]     `json:"parts"`
	Drawers automap.LazyList[*oldPart] `json:"drawers"`
	Fax     []string                   `json:"fax"`
	Attic   automap.List[*box]         `json:"attic"`
}

type newProfile struct {
	automap.Root
	profileFields
	Secrets []string                   `json:"-" automap:"name=pw"`
	Parts   automap.List[*newPart]     `json:"sections" automap:"name=parts"`
	Drawers automap.LazyList[*newPart] `json:"drawers"`
}

// profileFields is what both versions declare alike.
type profileFields struct {
	ID     int                       `json:"id"`
	Shape  shape                     `json:"shape"`
	Shapes automap.List[shape]       `json:"shapes"`
	Log    automap.AppendList[shape] `json:"log"`
}

type oldPart struct {
	ID      string                     `json:"id"`
	Secrets []string                   `json:"pw"`
	Shape   shape                      `json:"shape"`
	Scraps  automap.AppendList[string] `json:"scraps"`
}

type newPart struct {
	ID      string   `json:"id"`
	Secrets []string `json:"-" automap:"name=pw"`
	Shape   shape    `json:"shape"`
}

// box is the item of the attic. Only Append writes to Dust, so its key appears without a new rev.
type box struct {
	ID     string                     `json:"id"`
	Things automap.List[string]       `json:"things"`
	Dust   automap.AppendList[string] `json:"dust"`
}

// itemID is the id of the one part, the one drawer and the one box. A box that is made again would find the keys that its
// predecessor has left.
const itemID = "a"

var dropped = automap.WithDropped("fax", "attic", "parts.scraps", "drawers.scraps")

// shape is an interface with variants. Each holds the token of the write that stored it.
type shape interface{ token() string }

type circle struct {
	Token string `json:"token"`
}

// oldLabel and newLabel are one variant, in which the new version hides the token.
type oldLabel struct {
	Token string `json:"text"`
}

type newLabel struct {
	Token string `json:"-" automap:"name=text"`
}

func (c circle) token() string    { return c.Token }
func (l *oldLabel) token() string { return l.Token }
func (l *newLabel) token() string { return l.Token }

// version is the old or the new program. The tokens of the new one's writes end in newMark.
type version struct {
	mark  string
	label func(token string) shape
}

const newMark = "n"

var (
	oldVersion = version{"", func(token string) shape { return &oldLabel{token} }}
	newVersion = version{newMark, func(token string) shape { return &newLabel{token} }}
)

func (v version) variants() automap.RepoOption {
	return automap.WithVariants("type", map[string]shape{"circle": circle{}, "label": v.label("")})
}

// shapeOf returns the variant that the write with a token stores. Its type follows from the token, so a reader knows it.
func (v version) shapeOf(token string) shape {
	if strings.ContainsAny(token, "02468") {
		return circle{token}
	}
	return v.label(token)
}

// secretMark starts each secret, so that a leak into JSON shows.
const secretMark = "secret-"

// document is the root or an item, as either version has read it. Each write of a document adds a secret, so the
// secrets give the order of its writes, and all else follows from that.
type document struct {
	name    string
	secrets []string
	// last is the variant that each write replaces, and lists has those to which each write adds one.
	last  shape
	lists map[string][]shape
	// dropped has the members to which each old write adds its token. Only the old version reads them.
	dropped map[string][]string
}

func (d document) tokens() (tokens []string) {
	for _, secret := range d.secrets {
		tokens = append(tokens, strings.TrimPrefix(secret, secretMark))
	}
	return tokens
}

// check compares a document with the order of its writes. mayBePurged reports whether a Save that only drops may have
// followed the write with a token.
func (d document) check(v version, mayBePurged func(token string) bool) error {
	tokens := d.tokens()
	var shapes []shape
	for _, token := range tokens {
		shapes = append(shapes, v.shapeOf(token))
	}
	if len(tokens) == 0 || !reflect.DeepEqual(d.last, shapes[len(shapes)-1]) {
		return fmt.Errorf("%s has the secrets of %q, and the variant %#v", d.name, tokens, d.last)
	}
	for name, got := range d.lists {
		if !reflect.DeepEqual(got, shapes) {
			return fmt.Errorf("%s has the secrets of %q, and in %s the variants %s", d.name, tokens, name, spellShapes(got))
		}
	}
	for name, got := range d.dropped {
		if !isKept(got, tokens, mayBePurged) {
			return fmt.Errorf("%s was written by %q, and %s has %q", d.name, tokens, name, got)
		}
	}
	return nil
}

// isKept reports whether got is all that old writes have added since the last write that dropped, and nothing else.
func isKept(got, tokens []string, mayBePurged func(token string) bool) bool {
	isNew := func(token string) bool { return strings.HasSuffix(token, newMark) }
	first := len(tokens) - len(got)
	if first < 0 || !slices.Equal(got, tokens[first:]) || slices.ContainsFunc(got, isNew) {
		return false
	}
	return first == 0 || isNew(tokens[first-1]) || mayBePurged(tokens[first-1])
}

func spellShapes(shapes []shape) (text string) {
	for _, s := range shapes {
		text += fmt.Sprintf("%#v ", s)
	}
	return text
}

// documents is all that a profile has.
type documents struct{ root, part, drawer document }

func (d documents) all() []document { return []document{d.root, d.part, d.drawer} }

// profile is a pointer to the root of either version.
type profile interface {
	// edit makes the changes of the write with a token, to the root and the part.
	edit(token string)
	// documents needs a profile that is loaded whole.
	documents() documents
}

// part is a pointer to the item of either version.
type part interface {
	edit(token string)
	document(name string) document
}

func (f *profileFields) addShapes(s shape) {
	f.Shape, f.Shapes = s, append(f.Shapes, s)
	f.Log.Add(s)
}

func (p *oldProfile) edit(token string) {
	p.addShapes(oldVersion.shapeOf(token))
	p.Secrets, p.Fax = append(p.Secrets, secretMark+token), append(p.Fax, token)
	p.Parts[0].edit(token)
	if len(p.Attic) == 0 {
		p.Attic = automap.List[*box]{{ID: itemID}}
	}
	p.Attic[0].Things = append(p.Attic[0].Things, token)
}

func (p *newProfile) edit(token string) {
	p.addShapes(newVersion.shapeOf(token))
	p.Secrets = append(p.Secrets, secretMark+token)
	p.Parts[0].edit(token)
}

func (p *oldPart) edit(token string) {
	p.Secrets, p.Shape = append(p.Secrets, secretMark+token), oldVersion.shapeOf(token)
	p.Scraps.Add(token)
}

func (p *newPart) edit(token string) {
	p.Secrets, p.Shape = append(p.Secrets, secretMark+token), newVersion.shapeOf(token)
}

func (p *oldPart) document(name string) document {
	return document{name: name, secrets: p.Secrets, last: p.Shape, dropped: map[string][]string{"scraps": p.Scraps.Items()}}
}

func (p *newPart) document(name string) document {
	return document{name: name, secrets: p.Secrets, last: p.Shape}
}

func (p *oldProfile) documents() documents {
	root := p.root(p.Secrets)
	root.dropped = map[string][]string{"fax": p.Fax, "attic": nil}
	for _, b := range p.Attic {
		root.dropped["attic"] = append(root.dropped["attic"], b.Things...)
	}
	return documents{root, soleItem("the part", p.Parts), soleItem("the drawer", p.Drawers.Items())}
}

func (p *newProfile) documents() documents {
	return documents{p.root(p.Secrets), soleItem("the part", p.Parts), soleItem("the drawer", p.Drawers.Items())}
}

func (f *profileFields) root(secrets []string) document {
	lists := map[string][]shape{"shapes": f.Shapes, "log": f.Log.Items()}
	return document{name: "the root", secrets: secrets, last: f.Shape, lists: lists}
}

// soleItem returns the document of a list's one item. For any other number it is empty, which fails its check.
func soleItem[P part](name string, items []P) document {
	if len(items) != 1 {
		return document{name: fmt.Sprintf("%s, of which there are %d,", name, len(items))}
	}
	return items[0].document(name)
}

// checkJSON checks that the application's JSON of the new version has no hidden field, and has its own name for the parts.
func (p *newProfile) checkJSON() error {
	text, err := json.Marshal(p)
	has := func(part string) bool { return strings.Contains(string(text), part) }
	if err == nil && (has(secretMark) || has(`"text"`) || !has(`"sections"`)) {
		return fmt.Errorf("the new version's JSON is %s", text)
	}
	return err
}
