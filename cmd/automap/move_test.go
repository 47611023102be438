package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type building struct {
	automap.Root
	ID    string                          `json:"id"`
	Town  string                          `json:"town" automap:"index"`
	Flats automap.List[sample.Person]     `json:"flats"`
	Mail  automap.AppendList[sample.Mail] `json:"mail"`
}

func mail(i int) sample.Mail {
	return sample.Mail{ID: fmt.Sprint(i), Text: "The lift is out of order until further notice. Please use the stairs."}
}

// memoryLimit, in MiB, is about half of what the mails of the full test take as text.
const memoryLimit = 48

func TestMoveFromOneServerToACluster(t *testing.T) {
	objects, mails := 200, 30_000
	// The race detector multiplies the memory that the command takes.
	full := testbed.Long() && !raceDetector
	if full {
		objects, mails = 10_000, 1_000_000
	}
	ctx, server, cluster := t.Context(), redistest.Start(t), redistest.StartCluster(t)
	source := must.Open[building](t, goredis.New(testbed.GoRedisClient(t, server.Addr)))
	target := must.Open[building](t, goredis.New(testbed.GoRedisClient(t, cluster.Addrs()...)), automap.WithPrefix("app:"), automap.WithHashTags())

	ids := make([]string, objects)
	var saves errgroup.Group
	saves.SetLimit(4)
	for i := range ids {
		ids[i] = fmt.Sprint("b", i)
		saves.Go(func() error {
			return source.Save(ctx, &building{ID: ids[i], Town: fmt.Sprint("t", i%10), Flats: []sample.Person{{ID: "2", Name: ids[i]}, {ID: "1"}}})
		})
	}
	require.NoError(t, saves.Wait())
	huge, err := source.Fetch(ctx, ids[0])
	require.NoError(t, err)
	batch := make([]sample.Mail, 10_000)
	for start := 0; start < mails; start += len(batch) {
		for i := range batch {
			batch[i] = mail(start + i)
		}
		_, err := huge.Mail.Append(ctx, batch...)
		require.NoError(t, err)
	}

	automapOn := func(addr string, stdout io.Writer, args ...string) {
		var stderr strings.Builder
		cmd, peak := command(t, "redis://"+addr, args...)
		cmd.Stdout, cmd.Stderr = stdout, &stderr
		require.NoError(t, cmd.Run(), "%s: %s", args, &stderr)
		require.Empty(t, stderr.String())
		t.Logf("%s took at most %d MiB, and %v of CPU", args[0], peak(), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		require.Less(t, peak(), memoryLimit)
	}
	onCluster := func(stdout io.Writer, args ...string) {
		automapOn(cluster.Nodes[1].Addr, stdout, append(args, "--prefix", "app:", "--hash-tags")...)
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "export"))
	require.NoError(t, err)
	defer file.Close()
	automapOn(server.Addr, file, "export", "building")

	untagged, _ := command(t, "redis://"+cluster.Nodes[0].Addr, "import", file.Name())
	refusal, _ := untagged.CombinedOutput()
	require.Contains(t, string(refusal), "add --hash-tags")
	require.Equal(t, 2, untagged.ProcessState.ExitCode())

	var summary strings.Builder
	onCluster(&summary, "import", file.Name())
	require.Equal(t, fmt.Sprint(objects, " written, 0 present already, 0 refused, 0 expired; call Reindex to build the indexes on town\n"), summary.String())

	want, err := source.FetchMany(ctx, ids)
	require.NoError(t, err)
	got, err := target.FetchMany(ctx, ids)
	require.NoError(t, err)
	for i, b := range got {
		require.Equal(t, []any{want[i].ID, want[i].Town, want[i].Flats}, []any{b.ID, b.Town, b.Flats})
	}
	printed, expected := sha256.New(), sha256.New()
	onCluster(printed, "get", "building", ids[0])
	separator := `{"id":"b0","town":"t0","flats":[{"id":"2","name":"b0"},{"id":"1","name":""}],"mail":[`
	for i := range mails {
		m := mail(i)
		_, _ = io.WriteString(expected, separator+`{"id":"`+m.ID+`","text":"`+m.Text+`"}`)
		separator = ","
	}
	_, _ = io.WriteString(expected, "]}\n")
	require.Equal(t, expected.Sum(nil), printed.Sum(nil))

	query := automap.Query{Field: "town", In: []any{"t3"}}
	_, err = target.Count(ctx, query)
	require.ErrorContains(t, err, "call Reindex")
	require.NoError(t, target.Reindex(ctx))
	n, err := target.Count(ctx, query)
	require.NoError(t, err)
	require.Equal(t, objects/10, n)

	if !full {
		summary.Reset()
		onCluster(&summary, "check", "building")
		require.Equal(t, fmt.Sprintf("objects: %d, problems: 0, remaining: 0\n", objects), summary.String())
	}
}
