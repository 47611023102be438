// Package sample is the model that tests and benchmarks share. It matches the dumps in testdata/interop.
package sample

import "github.com/automap/automap"

// Building is a root with each kind of list.
type Building struct {
	automap.Root
	ID       string                   `json:"id"`
	Name     string                   `json:"name,omitempty"`
	Count    int64                    `json:"count,omitempty"`
	Flats    automap.List[*Flat]      `json:"flats"`
	Visitors automap.LazyList[Person] `json:"visitors"`
	Mail     automap.AppendList[Mail] `json:"mail"`
}

// Flat is an item with lazy fields of its own.
type Flat struct {
	ID       string                   `json:"id"`
	Bedrooms int                      `json:"bedrooms"`
	Mail     automap.AppendList[Mail] `json:"mail"`
	Visitors automap.LazyList[Person] `json:"visitors"`
}

// Person is an item with nothing beneath it.
type Person struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Mail is an entry.
type Mail struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}
