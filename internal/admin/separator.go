package admin

import (
	"strings"
	"unicode/utf8"
)

// separatorClues is what the tagged roots of a collection show of its separator, which only a built index records. The separator
// starts what follows each tag, and begins nowhere inside a tag.
type separatorClues struct {
	// seen says that some tag ends before its id does, and common is the start that all those ids share after their tags.
	seen   bool
	common string
	// tooShort is the length of the longest start of common that begins inside some tag.
	tooShort int
}

// add takes a root with a tag. All whose tag ends before a separator must come before the others.
func (c *separatorClues) add(r rootKey) {
	if rest := r.afterTag(); rest != "" && !c.seen {
		c.seen, c.common = true, rest
	} else if rest != "" {
		for !strings.HasPrefix(rest, c.common) {
			_, size := utf8.DecodeLastRuneInString(c.common)
			c.common = c.common[:len(c.common)-size]
		}
	}
	for candidate := c.shortest(); candidate != ""; candidate = c.shortest() {
		if at := strings.Index(r.id, candidate); at < 0 || at >= len(r.tag) {
			break
		}
		c.tooShort = len(candidate)
	}
}

// shortest returns the shortest separator that gives all the keys, or "" if none does. Each longer start of common gives
// them too.
func (c *separatorClues) shortest() string {
	if c.tooShort >= len(c.common) {
		return ""
	}
	_, size := utf8.DecodeRuneInString(c.common[c.tooShort:])
	return c.common[:c.tooShort+size]
}
