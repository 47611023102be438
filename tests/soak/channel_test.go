package soak_test

import (
	"errors"
	"strings"

	"github.com/automap/automap"
)

// This file has the object of the rounds on streams.

const (
	channelID = "1"
	threadID  = "a"
	// recentLimit is the max= of the tags below.
	recentLimit = 3
)

type channel struct {
	automap.Root
	ID string `json:"id"`
	// Stamp is the token of the last Save, so each rev has a stamp of its own.
	Stamp  string                 `json:"stamp"`
	Feed   automap.Stream[string] `json:"feed"`
	Recent automap.Stream[string] `json:"recent" automap:"max=3"`
	// Threads has one item, or none.
	Threads automap.List[*thread] `json:"threads"`
}

type thread struct {
	ID     string                 `json:"id"`
	Feed   automap.Stream[string] `json:"feed"`
	Recent automap.Stream[string] `json:"recent" automap:"max=3"`
}

var streamPlaces = []place{feed, recent, threadFeed, threadRecent}

func limitOf(p place) int {
	if p == recent || p == threadRecent {
		return recentLimit
	}
	return 0
}

// pathOf returns what follows the root key and a colon in the key of a stream.
func pathOf(p place) string { return strings.ReplaceAll(p.String(), ".", ":") }

// streams has a channel's streams by their places.
type streams map[place]*automap.Stream[string]

func (c *channel) streams() streams {
	all := streams{feed: &c.Feed, recent: &c.Recent}
	for _, t := range c.Threads {
		all[threadFeed], all[threadRecent] = &t.Feed, &t.Recent
	}
	return all
}

// channelAccess is a repository, and the channel's streams as Open gives them.
type channelAccess struct {
	repo    *automap.Repository[channel]
	streams streams
}

func openStreams(repo *automap.Repository[channel], err error) (channelAccess, error) {
	if err != nil {
		return channelAccess{}, err
	}
	access := channelAccess{repo, streams{}}
	for _, p := range streamPlaces {
		stream, openErr := automap.Open[automap.Stream[string]](repo, strings.Split(channelID+":"+pathOf(p), ":"))
		access.streams[p], err = stream, errors.Join(err, openErr)
	}
	return access, err
}

func valuesOf(page []automap.Entry[string]) []string {
	var values []string
	for _, e := range page {
		values = append(values, e.Value)
	}
	return values
}
