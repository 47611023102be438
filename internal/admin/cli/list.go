package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
)

type listCommand struct{}

type collectionLine struct {
	Name             string        `json:"name"`
	Prefix           string        `json:"prefix"`
	Objects          int           `json:"objects"`
	HashTags         admin.Tagging `json:"hashTags"`
	Separator        string        `json:"separator,omitempty"`
	LongestSeparator string        `json:"longestSeparator,omitempty"`
	Flags            []string      `json:"flags"`
	Indexes          []indexLine   `json:"indexes"`
}

// indexState says whether queries can use an index.
type indexState string

const (
	built   indexState = "built"
	pending indexState = "pending"
	// unknownSignature is the state of an index that a later release has built.
	unknownSignature indexState = "unknown"
)

// indexLine has Unique and Fields only for an index that is built, since the registry tells nothing else of the others.
type indexLine struct {
	Name   string      `json:"name"`
	State  indexState  `json:"state"`
	Unique *bool       `json:"unique,omitempty"`
	Fields []fieldLine `json:"fields,omitempty"`
}

type fieldLine struct {
	Path  string       `json:"path"`
	Class layout.Class `json:"class"`
	Fold  bool         `json:"fold"`
	NFC   bool         `json:"nfc"`
}

func (listCommand) Run(s *session) error {
	found := false
	err := s.db.List(s.ctx, func(l admin.Listing) error {
		found = true
		return s.printCollection(describeCollection(l))
	})
	if err == nil && !found {
		s.warn("warning: no collection was found: check the server and database in the URL, and any --prefix")
	}
	return err
}

func describeCollection(l admin.Listing) collectionLine {
	line := collectionLine{
		Name: l.Name, Prefix: l.Prefix, Objects: l.Objects, HashTags: l.Tagging, Separator: l.Separator, LongestSeparator: l.LongestSeparator,
		Flags: []string{}, Indexes: []indexLine{},
	}
	if l.Prefix != "" {
		line.Flags = append(line.Flags, "--prefix="+l.Prefix)
	}
	if l.Tagging == admin.TaggedByID {
		line.Flags = append(line.Flags, "--hash-tags")
	} else if l.Separator != "" {
		line.Flags = append(line.Flags, "--hash-tags-before="+l.Separator)
	}
	for _, ix := range l.Indexes {
		line.Indexes = append(line.Indexes, describeIndex(ix))
	}
	return line
}

func describeIndex(ix admin.Index) indexLine {
	switch {
	case ix.Pending():
		return indexLine{Name: ix.Name, State: pending}
	case !ix.Usable():
		return indexLine{Name: ix.Name, State: unknownSignature}
	}
	line := indexLine{Name: ix.Name, State: built, Unique: &ix.Unique}
	for i, c := range ix.Columns {
		line.Fields = append(line.Fields, fieldLine{Path: ix.Paths[i], Class: c.Class, Fold: c.Fold, NFC: c.NFC})
	}
	return line
}

// printCollection prints one line of JSON, or a heading and a line of text for each detail.
func (s *session) printCollection(c collectionLine) error {
	err := s.result(c, "%s  objects: %d, flags: %s", quoteIfAmbiguous(c.Name), c.Objects, shellWords(c.Flags))
	if s.json {
		return err
	}
	var details []string
	switch {
	case c.HashTags == admin.TaggingUnknown:
		details = append(details, "hash tags: unknown, with no object to show them")
	case c.HashTags == admin.TaggedUnevenly:
		details = append(details, "hash tags: of several kinds, so no flag shows all the objects")
	case c.Separator != c.LongestSeparator:
		details = append(details, fmt.Sprintf("hash tags: the keys also fit a longer separator, up to %q", c.LongestSeparator))
	}
	for _, ix := range c.Indexes {
		details = append(details, ix.summary())
	}
	for i := 0; err == nil && i < len(details); i++ {
		err = s.result(nil, "  %s", details[i])
	}
	return err
}

func (ix indexLine) summary() string {
	words := []string{string(ix.State)}
	if ix.Unique != nil && *ix.Unique {
		words = append(words, "unique")
	}
	for _, f := range ix.Fields {
		words = append(words, fmt.Sprintf("%s (%s)", quoteIfAmbiguous(f.Path), layout.Column{Class: f.Class, Fold: f.Fold, NFC: f.NFC}))
	}
	return fmt.Sprintf("index %s: %s", quoteIfAmbiguous(ix.Name), strings.Join(words, ", "))
}

var plainWord = regexp.MustCompile(`^[\w=:/.,@%+-]+$`)

// shellWords quotes flags so that a POSIX shell into which they are pasted runs nothing that a key holds.
func shellWords(flags []string) string {
	if len(flags) == 0 {
		return "none"
	}
	words := make([]string, len(flags))
	for i, flag := range flags {
		words[i] = flag
		if !plainWord.MatchString(flag) {
			words[i] = "'" + strings.ReplaceAll(flag, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
