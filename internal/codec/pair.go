package codec

import (
	"reflect"
	"slices"
	"strings"
)

// Pair returns, for each element of after, the position of the one in before that it came from, or -1. Equal
// elements pair. With edits, an element also pairs with the different one at its position, but only if none was
// removed or moved: a wrong pair would hand one element's data to another. For the same reason, a variant that
// has an id pairs only by that: see VariantIdentity.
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
			if !isVariantID(before[i]) && !isVariantID(after[i]) {
				sources[i] = i
			}
		}
	}
	return sources
}

// pairByType is Pair for the elements of two arrays of elem: by their id if they have one, and else by their known
// content.
func (d *Dialect) pairByType(elem reflect.Type, before, after *node) []int {
	var id *Field
	if s := Deref(elem); s.Kind() == reflect.Struct {
		id = IDField(s)
	}
	identity := func(element *node) string {
		v := reflect.New(elem).Elem()
		if d.For(elem).Unmarshal([]byte(element.text), v) != nil {
			return element.text
		}
		if identity, ok := d.VariantIdentity(v); ok {
			return identity
		}
		if id != nil && reflect.Indirect(v).IsValid() {
			if field, err := reflect.Indirect(v).FieldByIndexErr(id.Index); err == nil && field.CanInterface() {
				v = field
			}
		}
		known, _ := d.For(v.Type()).Marshal(v.Addr().Interface())
		return string(known)
	}
	return Pair(identities(before, identity), identities(after, identity), id == nil)
}

// pairByText is Pair for the elements of two arrays that a marshaler wrote, and whose Go type is therefore not
// certain: by the member named id if all have it, and else by their text.
func pairByText(id string, before, after *node) []int {
	byID := func(element *node) string { return element.memberInAnyCase(id).text }
	byText := func(element *node) string { return element.text }
	if before.allHaveMember(id) && after.allHaveMember(id) {
		return Pair(identities(before, byID), identities(after, byID), false)
	}
	return Pair(identities(before, byText), identities(after, byText), true)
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
