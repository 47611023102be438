package spool

import (
	"fmt"
	"strconv"
)

// Distinct keeps texts in the order in which they first came. The zero value is empty and ready, and so is a Distinct
// after Reset.
type Distinct struct {
	// byText has the copies of one text side by side, the earliest first.
	byText Sorter
	added  int64
}

// positionDigits is the width of the position that ends each name in byText.
const positionDigits = 16

// Add takes a text.
func (d *Distinct) Add(text string) error {
	d.added++
	// With its length first, a text begins the name of no other.
	return d.byText.Add(Entry{Name: fmt.Sprintf("%d:%s%0*x", len(text), text, positionDigits, d.added), Value: text})
}

// Each gives visit each text once. It can be called once.
func (d *Distinct) Each(visit func(text string) error) error {
	var byPosition Sorter
	defer byPosition.Reset()
	last, started := "", false
	err := d.byText.Each(func(e Entry) error {
		if started && e.Value == last {
			return nil
		}
		last, started = e.Value, true
		position, err := strconv.ParseInt(e.Name[len(e.Name)-positionDigits:], 16, 64)
		if err != nil {
			return err
		}
		return byPosition.Add(Entry{Rank: position, Name: e.Value})
	})
	if err != nil {
		return err
	}
	return byPosition.Each(func(e Entry) error { return visit(e.Name) })
}

// Reset drops the texts, and removes the file if there is one.
func (d *Distinct) Reset() {
	d.byText.Reset()
	d.added = 0
}
