// Package spool holds and sorts data of any size in bounded memory, with the help of temporary files.
package spool

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// memoryLimit is the number of bytes that a Buffer or a Sorter keeps in memory.
const memoryLimit = 2 << 20

// Buffer keeps what is written to it. The zero value is empty and ready, and so is a Buffer after Reset.
type Buffer struct {
	// tail is what follows the content of the file.
	tail []byte
	file *os.File
	// stored is the length of the file.
	stored int64
}

// Write implements io.Writer.
func (b *Buffer) Write(p []byte) (int, error) {
	b.tail = append(b.tail, p...)
	if len(b.tail) < memoryLimit {
		return len(p), nil
	}
	if b.file == nil {
		file, err := os.CreateTemp("", "automap")
		if err != nil {
			return 0, fmt.Errorf("large data needs a temporary file: %w", err)
		}
		// Where an open file can be removed, even a killed process leaves no data behind.
		_ = os.Remove(file.Name())
		b.file = file
	}
	n, err := b.file.Write(b.tail)
	b.tail, b.stored = b.tail[:0], b.stored+int64(n)
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// Len returns the number of bytes written.
func (b *Buffer) Len() int64 { return b.stored + int64(len(b.tail)) }

// From returns a reader of the content from an offset on. It is valid until the next Write or Reset.
func (b *Buffer) From(offset int64) io.Reader {
	if offset >= b.stored {
		return bytes.NewReader(b.tail[offset-b.stored:])
	}
	return io.MultiReader(io.NewSectionReader(b.file, offset, b.stored-offset), bytes.NewReader(b.tail))
}

// Reset drops the content, and removes the file if there is one.
func (b *Buffer) Reset() {
	if b.file != nil {
		_ = b.file.Close()
		_ = os.Remove(b.file.Name())
	}
	*b = Buffer{tail: b.tail[:0]}
}
