package document

// GeneralParser returns a parser that takes no shortcut.
func GeneralParser() *Parser { return &Parser{general: true} }
