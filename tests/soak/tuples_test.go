package soak_test

import (
	"maps"
	"strconv"

	"github.com/automap/automap"
)

// This file has the indexes on several fields, which at least half of the rounds have, and the queries that they serve.

const (
	// byWhere follows the name of a call whose query has a Where.
	byWhere         = " by Where"
	evictedTuples   = "evicted: an index on several fields"
	setTenantUnique = "set a field that is unique in its tenant"
)

// The names of the indexes, as their keys have them.
const floorIndex, handleIndex = "tenant,floor,group", "tenant,handle"

// A tenant and a handle, written one after the other, can spell the same as another pair. A pointer to 0 is not nil.
var (
	tenants     = []string{"a", "ab"}
	handleNames = []string{"b", "bb"}
	floors      = []*int{nil, new(0), new(7)}
)

// withTuples adds the indexes to a kind.
func withTuples(k kind) kind {
	k.hasTuples = true
	k.options = append([]automap.RepoOption{automap.WithIndex("tenant", "floor", "group"), automap.WithUnique("tenant", "handle")}, k.options...)
	return k
}

func spellFloor(f *int) string {
	if f == nil {
		return ""
	}
	return strconv.Itoa(*f)
}

var tupleEdits = []edit{
	{"set the first field of a tuple", func(d *draft) bool {
		d.Tenant = pick(d.client, tenants)
		return true
	}},
	{"set a field that can be nil", func(d *draft) bool {
		d.Floor = nil
		if f := pick(d.client, floors); f != nil {
			d.Floor = new(*f)
		}
		return true
	}},
	{setTenantUnique, func(d *draft) bool {
		d.Handle = pick(d.client, handleNames)
		return true
	}},
	{"clear a field that is unique in its tenant", func(d *draft) bool {
		had := d.Handle != ""
		d.Handle = ""
		return had
	}},
}

// tupleFilters returns the queries with a Where, for one tenant.
func tupleFilters(name string) []filter {
	type where = map[string]any
	all := []filter{
		// Of the two indexes that serve this, the query takes the shorter. That has the objects with no handle too.
		{automap.Query{}, contents{}, []place{handle}},
		{automap.Query{Field: "floor", Max: 7}, contents{floor: {"0", "7"}}, []place{floor, group}},
		{automap.Query{Field: "floor", In: []any{7, nil}}, contents{floor: {"", "7"}}, []place{floor, group}},
		{automap.Query{Where: where{"floor": nil}, Field: "group", Desc: true}, contents{floor: {""}}, []place{group}},
		{automap.Query{Where: where{"floor": 0}}, contents{floor: {"0"}}, []place{group}},
	}
	for _, h := range handleNames {
		all = append(all, filter{automap.Query{Where: where{"handle": h}}, contents{handle: {h}}, nil})
	}
	for _, g := range groups {
		all = append(all, filter{automap.Query{Where: where{"floor": nil, "group": g}}, contents{floor: {""}, group: {spellNumber(g)}}, nil})
	}
	for i, f := range all {
		inTenant := where{"tenant": name}
		maps.Copy(inTenant, f.query.Where)
		all[i].query.Where, f.takes[tenant] = inTenant, []string{name}
	}
	return all
}
