package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSorterOrdersAndDropsRepeats(t *testing.T) {
	for _, n := range []int{0, 1, 100, 20_000} {
		var s Sorter
		entry := func(i int) Entry {
			return Entry{int64(i/2 - 5), fmt.Sprint(i % 2), strings.Repeat("\xff", i%400)}
		}
		// 7919 is prime, so this adds each entry twice, out of order.
		for i := range 2 * n {
			require.NoError(t, s.Add(entry(i*7919%n)))
		}
		require.Equal(t, n == 20_000, len(s.runs) > 1)
		got := 0
		require.NoError(t, s.Each(func(e Entry) error {
			require.Equal(t, entry(got), e)
			got++
			return nil
		}))
		require.Equal(t, n, got)
		s.Reset()
	}
}

func TestBufferSpillsAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var b Buffer
	var want strings.Builder
	for i := 0; want.Len() < 2*memoryLimit+1000; i++ {
		_, err := fmt.Fprintln(io.MultiWriter(&b, &want), i)
		require.NoError(t, err)
	}
	require.Less(t, len(b.tail), memoryLimit)
	for _, offset := range []int64{0, memoryLimit, b.stored, b.Len()} {
		got, err := io.ReadAll(b.From(offset))
		require.NoError(t, err)
		require.True(t, want.String()[offset:] == string(got), "from %d", offset)
	}
	b.Reset()
	require.Zero(t, b.Len())
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, files)
}

func TestDistinctKeepsTheFirstOfEachTextInOrder(t *testing.T) {
	var d Distinct
	defer d.Reset()
	// These are enough to need a file, and some begin with others.
	want := []string{""}
	for i := 40_000; i > 0; i-- {
		want = append(want, strconv.Itoa(i))
	}
	for i, text := range want {
		require.NoError(t, errors.Join(d.Add(text), d.Add(want[i/2])))
	}
	var got []string
	require.NoError(t, d.Each(func(text string) error {
		got = append(got, text)
		return nil
	}))
	require.Equal(t, want, got)
}
