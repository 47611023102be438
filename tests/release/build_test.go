package release_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/testbed"
)

const (
	moduleRoot = "../.."
	// releasesFile lists the commit of each release, oldest first.
	releasesFile = moduleRoot + "/.ci/releases"
	peerDir      = "tests/release/peer"
)

// scratch is the folder for the release's source and for the programs.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "automap-release"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	testbed.Main(m)
}

// build is the peer and the automap command, as compiled from one version of the library.
type build struct{ name, dir string }

type builds struct{ release, current build }

// bothBuilds compiles the programs once for all tests. It skips a test that was not asked for, or has no release to run.
func bothBuilds(t *testing.T) builds {
	t.Helper()
	if !testbed.Long() {
		t.Skipf("set %s=1 to build the release and run it beside this code", testbed.LongEnv)
	}
	both, err := compileBoth()
	if errors.Is(err, errNoHistory) {
		t.Skipf("SKIPPED the release beside this code: %v", err)
	}
	require.NoError(t, err)
	return both
}

var compileBoth = sync.OnceValues(func() (builds, error) {
	source := filepath.Join(scratch, "source")
	if err := extractRelease(moduleRoot, source); err != nil {
		return builds{}, err
	}
	if err := os.CopyFS(filepath.Join(source, peerDir), os.DirFS(filepath.Join(moduleRoot, peerDir))); err != nil {
		return builds{}, err
	}
	release, err := compile("release", source)
	if err != nil {
		return builds{}, err
	}
	current, err := compile("current", moduleRoot)
	return builds{release: release, current: current}, err
})

var errNoHistory = errors.New("git cannot find the release's commit, as in a shallow clone or a module's zip file")

// extractRelease writes the files of the first release to target, from the history of the repository in dir.
func extractRelease(dir, target string) error {
	releases, err := os.ReadFile(releasesFile)
	if err != nil {
		return err
	}
	releaseCommit, _, _ := strings.Cut(string(releases), "\n")
	if out, err := exec.Command("git", "-C", dir, "cat-file", "-e", releaseCommit+"^{commit}").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %w: %s", errNoHistory, err, bytes.TrimSpace(out))
	}
	archive, err := exec.Command("git", "-C", dir, "archive", "--format=zip", releaseCommit).Output()
	if err != nil {
		return fmt.Errorf("git archive: %w", err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(target, files)
}

func compile(name, source string) (build, error) {
	b := build{name: name, dir: filepath.Join(scratch, name)}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", b.dir+string(filepath.Separator), "./"+peerDir, "./cmd/automap")
	// A workspace would put the working tree in the place of the release.
	cmd.Dir, cmd.Env = source, append(os.Environ(), "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		return b, fmt.Errorf("building the %s programs: %w\n%s", name, err, out)
	}
	return b, nil
}

func TestAMissingHistoryIsToldFromAFailure(t *testing.T) {
	require.ErrorIs(t, extractRelease(t.TempDir(), t.TempDir()), errNoHistory, "outside a repository")
	t.Setenv("PATH", "")
	require.ErrorIs(t, extractRelease(moduleRoot, t.TempDir()), errNoHistory, "without git")
}
