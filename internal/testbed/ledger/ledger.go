// Package ledger is a workload for tests of failures. Its objects show when they are torn, and record each write, so
// that one that was lost or repeated shows too.
package ledger

import (
	"fmt"
	"strconv"

	"github.com/automap/automap"
)

// Book is an object in which each write touches the root, an item, an index and a log, and adds and removes a key.
type Book struct {
	automap.Root
	ID string `json:"id"`
	// Count is the number of writes, and so the length of Log.
	Count int                        `json:"count" automap:"index"`
	Pages automap.List[*Page]        `json:"pages"`
	Log   automap.AppendList[string] `json:"log"`
}

// Page is an item with a key of its own. A book has one for each of its last two writes.
type Page struct {
	ID    string            `json:"id"`
	Count int               `json:"count"`
	Lines automap.List[int] `json:"lines"`
}

// Write is one write, known by a tag that no other has.
func (b *Book) Write(tag string) {
	b.Count++
	b.Pages = append(b.Pages[max(len(b.Pages)-1, 0):], &Page{ID: strconv.Itoa(b.Count)})
	for _, page := range b.Pages {
		page.Count, page.Lines = b.Count, automap.List[int]{b.Count}
	}
	b.Log.Add(tag)
}

// Check returns an error unless all that is loaded of the book comes from one write.
func (b *Book) Check() error {
	if len(b.Pages) != min(b.Count, 2) {
		return fmt.Errorf("book %s is torn: %d pages after %d writes", b.ID, len(b.Pages), b.Count)
	}
	for _, page := range b.Pages {
		if page.Count != b.Count || len(page.Lines) != 1 || page.Lines[0] != b.Count {
			return fmt.Errorf("book %s is torn: page %+v after %d writes", b.ID, *page, b.Count)
		}
	}
	if b.Log.Loaded() && len(b.Log.Items()) != b.Count {
		return fmt.Errorf("book %s is torn: %d entries after %d writes", b.ID, len(b.Log.Items()), b.Count)
	}
	return nil
}
