package codec

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// node is a JSON value that is split into its members or elements when they are first asked for. A nil node is an
// absent value.
type node struct {
	// name is that of the member, where the value is in an object.
	name, text string
	// parsed says that childNodes has been filled.
	parsed     bool
	childNodes []*node
	byName     map[string]*node
}

func newNode(text string) *node { return &node{text: strings.TrimSpace(text)} }

// kind returns '{' for an object, '[' for an array, and 0 for all else.
func (n *node) kind() byte {
	if n == nil || n.text == "" || n.text[0] != '{' && n.text[0] != '[' {
		return 0
	}
	return n.text[0]
}

// children returns the members of an object or the elements of an array.
func (n *node) children() []*node {
	if n.kind() == 0 {
		return nil
	}
	if !n.parsed {
		n.parsed = true
		values, _ := split(n.text, jsontext.Kind(n.kind()), "valid JSON")
		for _, v := range values {
			n.childNodes = append(n.childNodes, &node{name: v.Name, text: v.Value})
		}
	}
	return n.childNodes
}

// members returns the children of an object as text.
func (n *node) members() []Member {
	members := make([]Member, len(n.children()))
	for i, child := range n.children() {
		members[i] = Member{child.name, child.text}
	}
	return members
}

// member returns the member of an object with exactly this name, or nil.
func (n *node) member(name string) *node {
	if n.kind() != '{' {
		return nil
	}
	if n.byName == nil {
		n.byName = make(map[string]*node, len(n.children()))
		for _, child := range n.children() {
			n.byName[child.name] = child
		}
	}
	return n.byName[name]
}

// memberInAnyCase is member, but settles for a name that differs in letter case.
func (n *node) memberInAnyCase(name string) *node {
	if exact := n.member(name); exact != nil || n.kind() != '{' {
		return exact
	}
	for _, child := range n.children() {
		if strings.EqualFold(child.name, name) {
			return child
		}
	}
	return nil
}

// allHaveMember reports whether each element of an array has a member with this name, in any letter case.
func (n *node) allHaveMember(name string) bool {
	return !slices.ContainsFunc(n.children(), func(element *node) bool { return element.memberInAnyCase(name) == nil })
}

// addNames adds to names those of the members at any depth.
func (n *node) addNames(names map[string]bool) {
	for _, child := range n.children() {
		names[child.name] = true
		child.addNames(names)
	}
}

// edits are changes to the objects in a tree of nodes.
type edits struct {
	// replaced gives what stands in for a member. An empty slice removes it.
	replaced map[*node][]Member
	// added gives the members that go at the end of an object.
	added map[*node][]Member
}

// edited returns the text of n with the edits made.
func (n *node) edited(e edits) string {
	// Edits refer to nodes, so there is none inside a value that has not been split.
	if len(n.childNodes) == 0 && len(e.added[n]) == 0 {
		return n.text
	}
	if n.kind() == '[' {
		elements := make([]string, len(n.childNodes))
		for i, child := range n.childNodes {
			elements[i] = child.edited(e)
		}
		return Array(elements)
	}
	var all []Member
	for _, child := range n.children() {
		if replacement, ok := e.replaced[child]; ok {
			all = append(all, replacement...)
		} else {
			all = append(all, Member{child.name, child.edited(e)})
		}
	}
	return Object(append(all, e.added[n]...))
}
