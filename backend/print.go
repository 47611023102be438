package backend

import (
	"strconv"
	"strings"
)

// String prints the op in the style of a Redis command. Text that is not a plain word is quoted, so the result is
// one line and safe for a terminal.
func (op Op) String() string {
	words := []string{word(strings.ToUpper(string(op.Kind))), word(op.Key)}
	for _, arg := range op.Args {
		words = append(words, word(arg))
	}
	return strings.Join(words, " ")
}

// String prints one op a line, each guard after "# if".
func (p WritePlan) String() string {
	var b strings.Builder
	for _, op := range p.Guards {
		b.WriteString("# if " + op.String() + "\n")
	}
	for _, op := range p.Ops {
		b.WriteString(op.String() + "\n")
	}
	return b.String()
}

func word(s string) string {
	quoted := strconv.Quote(s)
	if s == "" || len(quoted) != len(s)+2 || strings.ContainsAny(s, " '") {
		return quoted
	}
	return s
}
