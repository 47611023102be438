package admin

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// PrintableJSON respells JSON, or a stretch of it that splits no character, so that it is one line and cannot
// control a terminal. The meaning stays the same.
func PrintableJSON(text string) string {
	first := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	if first < 0 {
		return text
	}
	out := []byte(text[:first])
	for _, r := range text[first:] {
		switch {
		case r < ' ':
			// In valid JSON this is white space between tokens.
		case unicode.IsPrint(r):
			out = append(out, string(r)...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return string(out)
}
