package codec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Pair returns, for each element of after, the position of the one in before that it came from, or -1. Equal
// elements pair. With edits, an element also pairs with the different one at its position, but only if none was
// removed or moved: a wrong pair would hand one element's data to another.
func Pair(before, after []string, edits bool) []int {
	inPlace := func(i int) bool { return i < len(before) && i < len(after) && before[i] == after[i] }
	unpaired := map[string][]int{}
	for i, key := range before {
		if !inPlace(i) {
			unpaired[key] = append(unpaired[key], i)
		}
	}
	sources, moved := make([]int, len(after)), false
	for i, key := range after {
		switch candidates := unpaired[key]; {
		case inPlace(i):
			sources[i] = i
		case len(candidates) > 0:
			sources[i], unpaired[key] = candidates[0], candidates[1:]
			moved = true
		default:
			sources[i] = -1
		}
	}
	if edits && !moved && len(after) >= len(before) {
		for i := range before {
			sources[i] = i
		}
	}
	return sources
}

// Side is the elements of a list before or after a change, for PairByID.
type Side struct {
	// IDs has the id of each element, which is empty if it has none.
	IDs []string
	// Content returns what the element at a position holds. It is called only where the ids do not decide.
	Content func(position int) string
}

// PairByID is Pair for elements that may have ids. Only those with the same id pair. Where several share one, or have
// none, Pair decides among them.
func PairByID(before, after Side, edits bool) []int {
	had, has := before.positionsByID(), after.positionsByID()
	sources := slices.Repeat([]int{-1}, len(after.IDs))
	for id, targets := range has {
		candidates := had[id]
		switch {
		case len(candidates) == 0:
		case len(candidates) == 1 && len(targets) == 1 && (id != "" || edits):
			sources[targets[0]] = candidates[0]
		default:
			for k, source := range Pair(before.contents(candidates), after.contents(targets), edits) {
				if source >= 0 {
					sources[targets[k]] = candidates[source]
				}
			}
		}
	}
	return sources
}

func (s Side) positionsByID() map[string][]int {
	positions := map[string][]int{}
	for i, id := range s.IDs {
		positions[id] = append(positions[id], i)
	}
	return positions
}

func (s Side) contents(positions []int) []string {
	contents := make([]string, len(positions))
	for k, position := range positions {
		contents[k] = s.Content(position)
	}
	return contents
}

// IDIn returns the id of the struct that v is, points to or holds as a variant, for a Side. It is empty if there is none.
func (d *Dialect) IDIn(v reflect.Value) string {
	if d.variants[v.Type()] != nil {
		v = v.Elem()
	}
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct || IDField(v.Type()) == nil {
		return ""
	}
	field, err := v.FieldByIndexErr(IDField(v.Type()).Index)
	if err != nil || !field.CanInterface() || field.IsZero() {
		return ""
	}
	if encoded := d.encode(Addressable(field)); encoded != nil {
		return v.Type().String() + " " + encoded.text
	}
	return ""
}

// pairByType is PairByID for the elements of two arrays of elem. Their content is what the type knows of them.
func (d *Dialect) pairByType(elem reflect.Type, before, after *node) []int {
	side := func(array *node) Side {
		elements := array.children()
		ids, values := make([]string, len(elements)), make([]reflect.Value, len(elements))
		for i, element := range elements {
			if values[i] = d.decode(elem, element.text); values[i].IsValid() {
				ids[i] = d.IDIn(values[i])
			}
		}
		return Side{ids, func(i int) string { return cmp.Or(d.encode(values[i]), elements[i]).text }}
	}
	return PairByID(side(before), side(after), true)
}

// pairByText is PairByID for the elements of two arrays that a marshaler wrote, and whose Go type is therefore not
// certain. The member named id counts if all have it.
func pairByText(id string, before, after *node) []int {
	byID := before.allHaveMember(id) && after.allHaveMember(id)
	side := func(array *node) Side {
		ids := make([]string, len(array.children()))
		if byID {
			ids = identities(array, func(element *node) string { return element.memberInAnyCase(id).text })
		}
		return Side{ids, func(i int) string { return array.children()[i].text }}
	}
	return PairByID(side(before), side(after), true)
}

// pairByCommonMembers is Pair for a stored array and the same array decoded and encoded again, which the type's
// methods may have sorted or filtered. It compares only the members that both have, since the stored one may have
// unknown members, and the other defaults.
func pairByCommonMembers(stored, known *node) []int {
	inStored, inKnown := map[string]bool{}, map[string]bool{}
	stored.addNames(inStored)
	known.addNames(inKnown)
	var identity func(n *node) string
	identity = func(n *node) string {
		switch n.kind() {
		case '[':
			return Array(identities(n, identity))
		case '{':
			var common []Member
			for _, member := range n.children() {
				if inStored[member.name] && inKnown[member.name] {
					common = append(common, Member{member.name, identity(member)})
				}
			}
			slices.SortFunc(common, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
			return Object(common)
		default:
			return n.text
		}
	}
	return Pair(identities(stored, identity), identities(known, identity), true)
}

func identities(array *node, identity func(*node) string) []string {
	keys := make([]string, len(array.children()))
	for i, element := range array.children() {
		keys[i] = identity(element)
	}
	return keys
}
