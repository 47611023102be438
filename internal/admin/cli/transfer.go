package cli

import (
	"io"
	"os"
	"strings"
)

type exportCommand struct{ CollectionArg }

func (cmd exportCommand) Run(s *session) error {
	c, err := s.db.Collection(cmd.Name)
	if err != nil {
		return err
	}
	var w io.Writer = s.out
	if !isTerminal(s.stdout) {
		progress, stop := s.progress("exporting", -1)
		defer stop()
		w = io.MultiWriter(w, progress)
	}
	leftOut := 0
	exported, err := c.Export(s.ctx, w, func(cause error) {
		leftOut++
		s.warn("left out: %v", cause)
	})
	if err != nil || leftOut == 0 {
		return err
	}
	s.warn("the export is incomplete: %d exported, %d left out", exported, leftOut)
	return errProblems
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
		advice = "; call Reindex to build the indexes on " + strings.Join(r.Unbuilt, ", ")
	} else {
		r.Unbuilt = []string{}
	}
	// Run reports an error of the output when it flushes.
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
