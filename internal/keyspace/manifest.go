package keyspace

import (
	"strings"

	"github.com/automap/automap/backend"
)

// The fields of a manifest, as package backend describes them.
const (
	revField      = "rev"
	manifestField = "manifest"
	listedPrefix  = "k:"
)

// KeysOf returns the keys that a valid op works on: its own, and those that its arguments name.
func KeysOf(op backend.Op) []string {
	var names []string
	switch op.Kind {
	case backend.Intact, backend.Enlist:
		names = op.Args[1:]
	case backend.HSetFrom, backend.XCap:
		names = op.Args[1:2]
	default:
	}
	keys := []string{op.Key}
	for _, name := range names {
		keys = append(keys, strings.TrimSuffix(op.Key, op.Args[0])+name)
	}
	return keys
}

func (v *value) hasField(field string) bool {
	_, ok := v.hash[field]
	return ok
}

// counts reports whether the hash has a manifest that counts.
func (v *value) counts() bool {
	return v.hasField(revField) && v.hasField(manifestField) && v.hash[revField] == v.hash[manifestField]
}

func intact(k *Keyspace, v *value, args []string) verdict {
	if !v.hasField(revField) {
		return verdict{}
	}
	prefix := strings.TrimSuffix(v.key, args[0])
	for _, name := range args[1:] {
		if v.counts() && v.hasField(listedPrefix+name) && k.keys[prefix+name] == nil {
			return verdict{}
		}
	}
	return verdict{holds: true}
}

func listed(_ *Keyspace, v *value, args []string) verdict {
	return verdict{holds: !v.counts() || v.hasField(listedPrefix+args[0])}
}

// enlist executes an Enlist. counted says that its manifest counted before the plan.
func (k *Keyspace) enlist(op backend.Op, counted bool) {
	v, _ := k.lookup(op)
	if !v.hasField(revField) {
		return
	}
	prefix := strings.TrimSuffix(op.Key, op.Args[0])
	for _, name := range op.Args[1:] {
		if k.keys[prefix+name] == nil {
			delete(v.hash, listedPrefix+name)
		} else if !v.hasField(listedPrefix + name) {
			v.hash[listedPrefix+name] = "1"
		}
	}
	if counted {
		v.hash[manifestField] = v.hash[revField]
	}
}
