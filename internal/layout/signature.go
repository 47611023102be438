package layout

import (
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// IndexName returns the name of the index on some paths. A path is stored names with dots between, and has no comma.
func IndexName(paths []string) string { return strings.Join(paths, ",") }

// IndexPaths reverses IndexName.
func IndexPaths(name string) []string { return strings.Split(name, ",") }

// Class is a set of types whose values are encoded alike in an index.
type Class string

// The classes. sortable.go has their encodings.
const (
	ClassText    Class = "text"
	ClassInteger Class = "integer"
	ClassFloat   Class = "float"
	ClassBool    Class = "bool"
	ClassTime    Class = "time"
	ClassNumber  Class = "number"
	ClassIP      Class = "ip"
)

// Signature says how the entries of an index are made. The registry holds its text once the index is built.
type Signature struct {
	// Columns has one for each path in the index's name.
	Columns []Column
	// Tuple says that the index comes from an option, and not from a tag. Its values are then joined by JoinTuple, and
	// may be nil.
	Tuple  bool
	Unique bool
	// TagsBefore is the collection's HashTags.Before, by which the ids in the entries lead to keys.
	TagsBefore string
}

// tagsSign comes before the separator, at the end of a signature.
const tagsSign = ",tags="

// Column says how one field of an index is encoded.
type Column struct {
	Class Class
	// Fold ignores letter case, and NFC the difference between composed and decomposed characters.
	Fold, NFC bool
	// NilOrText is set for a text column of a tuple that can be nil. No other class needs it, since only text can
	// encode to nothing, which is how nil is written.
	NilOrText bool
}

func (c Column) String() string {
	text := string(c.Class)
	if c.Fold {
		text += ",fold"
	}
	if c.NFC {
		text += ",nfc"
	}
	if c.NilOrText {
		text += ",nil"
	}
	return text
}

func (s Signature) String() string {
	var text strings.Builder
	for _, c := range s.Columns {
		if s.Tuple {
			text.WriteString("(" + c.String() + ")")
		} else {
			text.WriteString(c.String())
		}
	}
	if s.Unique {
		text.WriteString(",unique")
	}
	if s.TagsBefore != "" {
		text.WriteString(tagsSign + Escape(s.TagsBefore))
	}
	return text.String()
}

// ParseSignature reverses Signature.String. It fails for Unbuilt, and for what only a later release writes.
func ParseSignature(text string) (s Signature, ok bool) {
	classes := []Class{ClassText, ClassInteger, ClassFloat, ClassBool, ClassTime, ClassNumber, ClassIP}
	columns, separator, _ := strings.Cut(text, tagsSign)
	s.TagsBefore, _ = Unescape(separator)
	columns, unique := strings.CutSuffix(columns, ",unique")
	s.Unique, s.Tuple = unique, strings.HasPrefix(text, "(")
	for column := range strings.SplitSeq(strings.Trim(columns, "()"), ")(") {
		words := strings.Split(column, ",")
		if !slices.Contains(classes, Class(words[0])) {
			return Signature{}, false
		}
		s.Columns = append(s.Columns, Column{
			Class: Class(words[0]), Fold: slices.Contains(words, "fold"), NFC: slices.Contains(words, "nfc"), NilOrText: slices.Contains(words, "nil"),
		})
	}
	return s, s.String() == text
}

// Normalize returns the one spelling of all the texts that the column takes for equal.
func (c Column) Normalize(text string) string {
	if c.Fold && c.NFC {
		// Folding can depend on the order of combining marks, so they are first put in their canonical order.
		text = norm.NFD.String(text)
	}
	if c.Fold {
		text = cases.Fold().String(text)
	}
	if c.NFC {
		text = norm.NFC.String(text)
	}
	return text
}
