package cli

import (
	"encoding/base64"
	"strings"

	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/fault"
)

type findCommand struct {
	CollectionArg
	Values []string `arg:"" optional:"" name:"field=value" sep:"none" help:"A value for each of an index's first fields, in any order."`
	Nil    []string `placeholder:"FIELD" sep:"none" help:"The field is nil: a nil pointer, an empty slice or a zero Ref. Repeat it for each field."`
	Base64 []string `name:"base64" placeholder:"FIELD=VALUE" sep:"none" help:"A value in base64, as get shows a []byte. Repeat it for each field."`
	Limit  int      `placeholder:"N" help:"Print only the first N ids."`
}

func (cmd findCommand) Run(s *session, c *admin.Collection) error {
	terms, err := cmd.terms()
	if err != nil {
		return err
	}
	return c.Find(s.ctx, terms, cmd.Limit, s.printID)
}

func (cmd findCommand) terms() (terms []admin.Term, err error) {
	for _, path := range cmd.Nil {
		terms = append(terms, admin.Term{Path: path, Nil: true})
	}
	for _, argument := range cmd.Values {
		term, err := parseTerm(argument)
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	for _, argument := range cmd.Base64 {
		term, err := parseTerm(argument)
		if err != nil {
			return nil, err
		}
		decoded, err := base64.StdEncoding.DecodeString(term.Text)
		if err != nil {
			return nil, fault.New(fault.ErrInvalid, "the value of %q is not base64: %w", term.Path, err)
		}
		terms = append(terms, admin.Term{Path: term.Path, Text: string(decoded)})
	}
	return terms, nil
}

func parseTerm(argument string) (admin.Term, error) {
	path, text, ok := strings.Cut(argument, "=")
	if !ok {
		return admin.Term{}, fault.New(fault.ErrInvalid, "%q is not of the form FIELD=VALUE", withoutCredentials(argument))
	}
	return admin.Term{Path: path, Text: text}, nil
}
