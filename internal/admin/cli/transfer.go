package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/fault"
)

type exportCommand struct {
	CollectionArg
	Output string `short:"o" placeholder:"FILE" help:"Write to FILE, which is replaced only by a complete export."`
}

func (cmd exportCommand) Run(s *session, c *admin.Collection) error {
	if cmd.Output == "" {
		_, err := s.export(c, s.buffered, !isTerminal(s.stdout))
		return err
	}
	file, err := createOutput(cmd.Output)
	if err != nil {
		return err
	}
	defer file.discard()
	exported, err := s.export(c, file, true)
	switch {
	case errors.Is(err, errProblems):
		partial := file.target + ".partial"
		if err := file.commitAs(partial); err != nil {
			return err
		}
		s.warn("the incomplete export is in %q, and %q is untouched", partial, file.target)
		return errProblems
	case err != nil:
		return err
	case exported == 0 && !s.db.AllowEmpty:
		shrinks, err := file.shrinks()
		if err != nil {
			return err
		}
		if shrinks {
			return fault.New(fault.ErrInvalid, "%q is not replaced by an empty export: add --allow-empty if the collection is empty", file.target)
		}
	}
	return file.commitAs(file.target)
}

// export writes a collection, and returns the number of objects. It is errProblems if something was left out.
func (s *session) export(c *admin.Collection, w io.Writer, showProgress bool) (int, error) {
	if showProgress {
		progress, stop := s.progress("exporting", -1)
		defer stop()
		w = io.MultiWriter(w, progress)
	}
	leftOut, withoutExtras, atLeast := 0, 0, ""
	exported, err := c.Export(s.ctx, w, func(cause error) {
		if f, ok := errors.AsType[*admin.Finding](cause); ok && f.Problem == admin.ExtraField {
			withoutExtras++
		} else {
			leftOut++
		}
		if errors.Is(cause, admin.ErrOtherHashTags) {
			atLeast = "at least "
		}
		s.warn("left out: %v", cause)
	})
	if err != nil || leftOut+withoutExtras == 0 {
		return exported, err
	}
	extras := ""
	if withoutExtras > 0 {
		extras = fmt.Sprintf(" (%d without their extra fields)", withoutExtras)
	}
	s.warn("the export is incomplete: %d exported%s, %s%d left out", exported, extras, atLeast, leftOut)
	return exported, errProblems
}

type importCommand struct {
	File      string `arg:"" optional:"" default:"-" help:"The export, or - for standard input, which is the default."`
	Overwrite bool   `help:"Replace the objects that exist already."`
}

func (cmd importCommand) Run(s *session) error {
	input := s.stdin
	if cmd.File != "-" {
		file, err := os.Open(cmd.File)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	progress, stop := s.progress("importing", sizeOf(input))
	r, err := s.db.Import(s.ctx, io.TeeReader(input, progress), cmd.Overwrite, func(cause error) { s.warn("refused: %v", cause) })
	stop()
	advice := ""
	if len(r.Unbuilt) > 0 {
		advice = "; call Reindex to build the indexes on " + strings.Join(r.Unbuilt, " and on ")
	} else {
		r.Unbuilt = []string{}
	}
	// A failed write is reported when the output is flushed.
	_ = s.result(r, "%d written, %d present already, %d refused, %d expired%s", r.Written, r.Present, r.Refused, r.Expired, advice)
	if err == nil && r.Refused > 0 {
		return errProblems
	}
	return err
}

// sizeOf returns the length of a file, or -1 for a stream.
func sizeOf(r io.Reader) int64 {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return info.Size()
		}
	}
	return -1
}
