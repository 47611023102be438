package codec

import (
	"reflect"
	"slices"
	"strings"
)

// Pair returns, for each element of after, the position of the one in before that it came from, or -1. Equal
// elements pair. With edits, so do the others that share a position, unless the list shrank or shifted: a wrong
// pair would hand one element's data to another.
func Pair(before, after []string, edits bool) []int {
	origins, taken := make([]int, len(after)), make([]bool, len(before))
	unpaired := map[string][]int{}
	for i, key := range before {
		if taken[i] = i < len(after) && after[i] == key; !taken[i] {
			unpaired[key] = append(unpaired[key], i)
		}
	}
	shifted := false
	for i, key := range after {
		switch candidates := unpaired[key]; {
		case i < len(before) && before[i] == key:
			origins[i] = i
		case len(candidates) > 0:
			origins[i], unpaired[key], taken[candidates[0]], shifted = candidates[0], candidates[1:], true, true
		default:
			origins[i] = -1
		}
	}
	for i := 0; edits && len(after) >= len(before) && !shifted && i < len(before); i++ {
		if origins[i] < 0 && !taken[i] {
			origins[i] = i
		}
	}
	return origins
}

// pairByType is Pair for the elements of two arrays of elem: by their id if they have one, and else by their known
// content.
func pairByType(elem reflect.Type, before, after *node) []int {
	var id *Field
	if s := Deref(elem); s.Kind() == reflect.Struct {
		id = IDField(s)
	}
	identity := func(element *node) string {
		v := reflect.New(elem).Elem()
		if For(elem).Unmarshal([]byte(element.text), v) != nil {
			return element.text
		}
		if id != nil && reflect.Indirect(v).IsValid() {
			if field, err := reflect.Indirect(v).FieldByIndexErr(id.Index); err == nil && field.CanInterface() {
				v = field
			}
		}
		known, _ := For(v.Type()).Marshal(v.Addr().Interface())
		return string(known)
	}
	return Pair(identities(before, identity), identities(after, identity), id == nil)
}

// pairByText is Pair for the elements of two arrays that a marshaler wrote, and whose Go type is therefore not
// certain: by the member named id if all have it, and else by their text.
func pairByText(id string, before, after *node) []int {
	lacksID := func(element *node) bool { return element.memberInAnyCase(id) == nil }
	edits := slices.ContainsFunc(before.children(), lacksID) || slices.ContainsFunc(after.children(), lacksID)
	identity := func(element *node) string {
		if edits {
			return element.text
		}
		return element.memberInAnyCase(id).text
	}
	return Pair(identities(before, identity), identities(after, identity), edits)
}

// pairByCommonMembers is Pair for a stored array and what a type makes of it, which may be sorted or filtered. It
// passes over the names that only one of the two uses, which are those of unknown members and of defaults.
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
