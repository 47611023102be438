package redistest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

// frame is one RESP2 or RESP3 value, kept as it was sent so that a proxy can pass it on unchanged.
type frame struct {
	raw bytes.Buffer
	// bulks holds the start and end in raw of each bulk string.
	bulks [][2]int
}

func (f *frame) read(r *bufio.Reader) error {
	for values := 1; values > 0; values-- {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return err
		}
		f.raw.Write(line)
		n, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
		if err != nil || n < 0 {
			continue
		}
		switch line[0] {
		case '*', '~', '>':
			values += n
		case '%':
			values += 2 * n
		case '|':
			values += 2*n + 1
		case '$', '=', '!':
			f.bulks = append(f.bulks, [2]int{f.raw.Len(), f.raw.Len() + n})
			if _, err := io.CopyN(&f.raw, r, int64(n)+2); err != nil {
				return err
			}
		}
	}
	return nil
}

func readRequest(r *bufio.Reader) (Request, error) {
	var f frame
	if err := f.read(r); err != nil {
		return Request{}, err
	}
	if len(f.bulks) == 0 {
		return Request{}, errors.New("redistest: a request is not an array of strings")
	}
	req := Request{Raw: f.raw.Bytes()}
	for _, bulk := range f.bulks {
		req.Args = append(req.Args, string(req.Raw[bulk[0]:bulk[1]]))
	}
	return req, nil
}
