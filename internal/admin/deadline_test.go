package admin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/testbed"
)

// expiringAt gives a deadline to the first object of an export.
func expiringAt(export string, deadline time.Time) string {
	return strings.Replace(export, `"root"`, fmt.Sprintf(`"deadline":%d,"root"`, deadline.UnixMilli()), 1)
}

func TestImportGoesByTheServersClock(t *testing.T) {
	for _, flats := range []int{1, largeFlats} {
		b := memory.New()
		b.Advance(2 * time.Hour)
		export := expiringAt(exportOf(t, newEstate("a", flats)), time.Now().Add(time.Hour))
		require.Equal(t, admin.Imported{Expired: 1}, newSite(t, b, "", false).mustImport(export, false))
		require.Empty(t, b.Dump())
	}
}

// The deadline falls on each write of a large import in turn, and the write is sent in that very millisecond.
func TestADeadlineBetweenTheWritesOfAnImport(t *testing.T) {
	export := exportOf(t, newEstate("a", largeFlats/2))
	testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
		steps := 0
		for n := 1; ; n++ {
			bed.Reset()
			deadline := time.Now().Add(400 * time.Millisecond).Truncate(time.Millisecond)
			hooked, stamped := testbed.Count(bed.Backend), 0
			hooked.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
				if strings.Contains(plan.String(), fmt.Sprint(deadline.UnixMilli())) {
					stamped++
				}
				if stamped == n {
					time.Sleep(time.Until(deadline))
				}
				return nil
			}})
			r := newSite(t, hooked, "", true).mustImport(expiringAt(export, deadline), false)
			if time.Now().Before(deadline) {
				require.Equal(t, admin.Imported{Written: 1}, r)
				break
			}
			require.Equal(t, 1, r.Written+r.Expired)
			time.Sleep(2 * time.Millisecond)
			require.Empty(t, bed.DumpObjects("estate"), "write %d", n)
			steps++
			if steps == 8 {
				break
			}
		}
		require.GreaterOrEqual(t, steps, 3, "the object takes several writes")
	}, testbed.GoRedis, testbed.Rueidis, testbed.GoRedisCluster)
}

// The deadlines lie around the time that an import takes. From its end until the object is gone, a repair finds
// nothing, and a get gives all of the object.
func TestImportAndRepairNearADeadline(t *testing.T) {
	source := newSite(t, memory.New(), "", false).save(newEstate("a", largeFlats/3))
	export, whole := source.export(), source.get("a")
	testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed.Backend, "", true)
		start := time.Now()
		s.mustImport(export, false)
		require.Equal(t, whole, s.get("a"))
		took := time.Since(start)
		rounds := testbed.Scale[time.Duration](8, 20)
		for round := range rounds {
			bed.Reset()
			r := s.mustImport(expiringAt(export, time.Now().Add(2*took*round/rounds)), false)
			require.Equal(t, 1, r.Written+r.Expired)
			for {
				var out strings.Builder
				if err := s.Get(t.Context(), "a", &out); err != nil {
					require.ErrorContains(t, err, "not found")
					break
				}
				require.Equal(t, whole, out.String())
				require.Empty(t, s.check(true))
			}
			time.Sleep(2 * time.Millisecond)
			require.Empty(t, bed.DumpObjects("estate"))
		}
	}, testbed.GoRedis, testbed.Rueidis, testbed.GoRedisCluster)
}
