package plans_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin"
)

func TestTheCommand(t *testing.T) {
	tr, ctx := record(t, "command"), t.Context()
	db := admin.Database{Backend: tr, AllowEmpty: true}
	collection := func(name string) *admin.Collection {
		c, err := db.Collection(name)
		require.NoError(t, err)
		return c
	}
	var export bytes.Buffer
	exportOf := func(name string) func() error {
		return func() error {
			export.Reset()
			n, err := collection(name).Export(ctx, &export, func(err error) { t.Error(err) })
			return tr.result(fmt.Sprintf("%d objects, %x", n, sha256.Sum256(export.Bytes())), err)
		}
	}
	importTo := func(prefix string, overwrite bool) func() error {
		return func() error {
			target := admin.Database{Backend: tr, Prefix: prefix}
			return tr.result(target.Import(ctx, strings.NewReader(export.String()), overwrite, func(err error) { tr.printf("refused: %v", err) }))
		}
	}
	repair := func(name string) func() error {
		return func() error {
			return tr.result(collection(name).Check(ctx, true, func(f *admin.Finding) error { return tr.result(f, nil) }))
		}
	}

	shops := open[Shop](tr)
	shops.stored(newShop("s"), automap.ExpireAt(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)))
	tr.step("export", exportOf("shop"))
	tr.step("import", importTo("new:", false))
	tr.step("import again", importTo("new:", false))
	tr.step("import, the id is taken", importTo("", false))
	tr.step("import with overwrite", importTo("", true))
	tr.byHand(backend.Unlink, "shop:s")
	tr.step("import over a meta hash that was left behind", importTo("", false))
	tr.step("tree", func() error {
		return collection("shop").Tree(ctx, "s", func(n admin.Node) error { return tr.result(n, nil) })
	})
	tr.step("remove", func() error { return collection("shop").Remove(ctx, "s") })

	shops.stored(newLargeShop("l"))
	tr.step("export a large object", exportOf("shop"))
	tr.step("import it in steps", importTo("large:", false))
	require.NoError(t, shops.Delete(ctx, "l"))
	rival := func() { shops.stored(&Shop{ID: "l"}) }
	tr.step("a create displaces the import", importTo("", false), nil, nil, tr.after(rival, nil))

	shops.stored(newShop("o"))
	tr.byHand(backend.HDel, "shop:o:aisles", "a")
	tr.byHand(backend.HSet, "shop:gone::meta", "rev", "r")
	tr.byHand(backend.HSet, "shop:half::meta", "deleted", `AAAAAAAAAAAAAAAA{"id":"half"}`)
	tr.step("repair orphans and an unfinished delete", repair("shop"))

	users := open[User](tr)
	users.stored(&User{ID: "ann", Email: "a@x"})
	users.stored(&User{ID: "bo", Email: "b@x"})
	tr.byHand(backend.Unlink, "user:bo")
	tr.step("find by value", func() error {
		return collection("user").Find(ctx, []admin.Term{{Path: "email", Text: "a@x"}}, 0, func(id string) error { return tr.result(id, nil) })
	})
	tr.step("list collections", func() error {
		return admin.Database{Backend: tr, Prefix: "user"}.List(ctx, func(l admin.Listing) error { return tr.result(l, nil) })
	})
	tr.step("repair dead entries", repair("user"))
	tr.step("export with indexes", exportOf("user"))
	tr.step("import with indexes", importTo("new:", false))

	open[Board](tr).stored(&Board{
		ID: "b", Log: automap.AppendListOf("one"), Hits: automap.CounterOf(1), Motto: automap.ValueOf("hi"), Tags: automap.SetOf("y", "x"),
		Ranks: automap.SortedSetOf(automap.Scored[string]{Member: "m", Score: 1.5}), Prices: automap.MapOf(map[string]int{"tea": 2}),
	})
	open[Board](tr).stored(&Board{ID: "empty"})
	tr.step("export each kind", exportOf("board"))
	tr.step("import each kind", importTo("new:", false))
	for _, id := range []string{"b", "empty"} {
		tr.step("get each kind", func() error {
			var out strings.Builder
			err := collection("board").Get(ctx, id, &out)
			return tr.result(strings.TrimSpace(out.String()), err)
		})
	}
}
