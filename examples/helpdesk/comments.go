package main

import (
	"context"
	"encoding/json"

	"github.com/automap/automap"
)

// Comment is an entry in a ticket's history: a Reply, a Note or a Call.
//
// WithVariants adds the member "kind" only to what is stored, so each type's MarshalJSON writes it for the API.
type Comment interface {
	json.Marshaler
	validate() error
}

// commentKinds has a value of each type of Comment, under its kind.
func commentKinds() map[string]Comment {
	return map[string]Comment{"reply": Reply{}, "note": Note{}, "call": Call{}}
}

// Reply is a message to a customer.
type Reply struct {
	Author automap.Ref[Agent] `json:"author"`
	To     string             `json:"to"`
	Text   string             `json:"text"`
}

// Note is a message to the other agents.
type Note struct {
	Author automap.Ref[Agent] `json:"author"`
	Text   string             `json:"text"`
}

// Call records a phone call.
type Call struct {
	Author  automap.Ref[Agent] `json:"author"`
	Minutes int                `json:"minutes"`
}

func (r Reply) MarshalJSON() ([]byte, error) {
	type fields Reply // This type has no MarshalJSON, so encoding it does not recurse.
	return json.Marshal(struct {
		Kind string `json:"kind"`
		fields
	}{"reply", fields(r)})
}

func (n Note) MarshalJSON() ([]byte, error) {
	type fields Note
	return json.Marshal(struct {
		Kind string `json:"kind"`
		fields
	}{"note", fields(n)})
}

func (c Call) MarshalJSON() ([]byte, error) {
	type fields Call
	return json.Marshal(struct {
		Kind string `json:"kind"`
		fields
	}{"call", fields(c)})
}

func (r Reply) validate() error {
	if r.To == "" || r.Text == "" {
		return inputError(`a reply needs "to" and "text"`)
	}
	return nil
}

func (n Note) validate() error {
	if n.Text == "" {
		return inputError(`a note needs "text"`)
	}
	return nil
}

func (c Call) validate() error {
	if c.Minutes < 1 {
		return inputError(`a call needs "minutes" of 1 or more`)
	}
	return nil
}

// AddComment appends a comment to a ticket. It leaves the ticket's rev alone, so it conflicts with no other write.
func (d *Desk) AddComment(ctx context.Context, tenant, ticketID string, comment Comment) error {
	if err := comment.validate(); err != nil {
		return err
	}
	list, err := d.commentList(tenant, ticketID)
	if err != nil {
		return err
	}
	_, err = list.Append(ctx, comment)
	return err
}

// Comments returns at most limit of a ticket's comments, oldest first, from offset on.
func (d *Desk) Comments(ctx context.Context, tenant, ticketID string, offset, limit int) ([]Comment, error) {
	list, err := d.commentList(tenant, ticketID)
	if err != nil {
		return nil, err
	}
	comments, err := list.Range(ctx, offset, limit)
	return orEmpty(comments), err
}

// commentList does no I/O. If the ticket is missing, the list's methods give automap.ErrNotFound.
func (d *Desk) commentList(tenant, ticketID string) (*automap.AppendList[Comment], error) {
	if err := checkOwner(tenant, ticketID); err != nil {
		return nil, err
	}
	return automap.Open[automap.AppendList[Comment]](d.tickets, automap.Path{ticketID, "comments"})
}
