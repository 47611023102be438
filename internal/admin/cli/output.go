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
	// existing describes the file that is at the target now, and is nil if there is none.
	existing fs.FileInfo
}

// createOutput starts a file that is to take the place of target. The caller calls discard in the end.
func createOutput(target string) (*outputFile, error) {
	existing, err := os.Stat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err == nil && !existing.Mode().IsRegular():
		err = fault.New(fault.ErrInvalid, "--output %q is not a regular file: redirect standard output to write there", target)
	case err == nil:
		// A symbolic link is followed, since a rename would replace the link and leave the file behind it out of date.
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return nil, err
	}
	temporary, err := os.CreateTemp(filepath.Dir(target), filepath.Base(target)+".*.tmp")
	if err != nil {
		return nil, err
	}
	return &outputFile{Writer: bufio.NewWriterSize(temporary, outputBuffer), temporary: temporary, target: target, existing: existing}, nil
}

// shrinks reports whether the target is longer than what has been written.
func (f *outputFile) shrinks() (bool, error) {
	if f.existing == nil {
		return false, nil
	}
	flushed, err := f.temporary.Stat()
	return err == nil && f.existing.Size() > flushed.Size()+int64(f.Buffered()), err
}

// commitAs syncs the file and renames it. It gets the permissions of the existing target, if there is one.
func (f *outputFile) commitAs(name string) error {
	err := f.Flush()
	if err == nil && f.existing != nil {
		err = f.temporary.Chmod(f.existing.Mode().Perm())
	}
	if err := errors.Join(err, f.temporary.Sync(), f.temporary.Close()); err != nil {
		return err
	}
	return os.Rename(f.temporary.Name(), name)
}

// discard removes the file, unless it has been committed.
func (f *outputFile) discard() {
	_ = f.temporary.Close()
	_ = os.Remove(f.temporary.Name())
}
