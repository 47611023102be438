package cli

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/automap/automap/internal/fault"
)

// outputFile is written under a temporary name beside its target, so that a failure leaves the target as it was.
type outputFile struct {
	*bufio.Writer
	temporary *os.File
	target    string
	// replaces describes what is at the target now, and is nil if there is nothing.
	replaces fs.FileInfo
}

// createOutput starts a file that is to take the place of target. The caller calls discard in the end.
func createOutput(target string) (*outputFile, error) {
	replaces, err := os.Stat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err == nil && !replaces.Mode().IsRegular():
		err = fault.New(fault.ErrInvalid, "--output %q is not a regular file: redirect standard output to write there", target)
	case err == nil:
		// A rename would replace a link, and leave the backup behind it stale.
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return nil, err
	}
	temporary, err := os.CreateTemp(filepath.Dir(target), filepath.Base(target)+".*.tmp")
	if err != nil {
		return nil, err
	}
	return &outputFile{Writer: bufio.NewWriterSize(temporary, outputBuffer), temporary: temporary, target: target, replaces: replaces}, nil
}

// shrinks reports whether the target is longer than what has been written.
func (f *outputFile) shrinks() (bool, error) {
	if f.replaces == nil {
		return false, nil
	}
	flushed, err := f.temporary.Stat()
	return err == nil && f.replaces.Size() > flushed.Size()+int64(f.Buffered()), err
}

// keepAs makes the file durable, and gives it a name and the permissions of the file that it stands in for.
func (f *outputFile) keepAs(name string) error {
	err := f.Flush()
	if err == nil && f.replaces != nil {
		err = f.temporary.Chmod(f.replaces.Mode().Perm())
	}
	if err := errors.Join(err, f.temporary.Sync(), f.temporary.Close()); err != nil {
		return err
	}
	return os.Rename(f.temporary.Name(), name)
}

// discard removes the file, unless it has been kept.
func (f *outputFile) discard() {
	_ = f.temporary.Close()
	_ = os.Remove(f.temporary.Name())
}
