package cli_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type ticket struct {
	automap.Root
	ID     string  `json:"id"`
	Tenant string  `json:"tenant"`
	Title  string  `json:"title"`
	Agent  *string `json:"agent"`
	Digest []byte  `json:"digest" automap:"index"`
}

const ticketFlags = " --prefix=app: --hash-tags-before=/"

func saveTickets(t *testing.T, b backend.Backend) {
	repo := must.Open[ticket](t, b, automap.WithPrefix("app:"), automap.WithHashTagsBefore("/"),
		automap.WithIndex("tenant", "agent"), automap.WithUnique("tenant", "title,fold,nfc"))
	must.Save(t, repo,
		&ticket{ID: "acme/t1", Tenant: "acme", Title: "a,b=c", Agent: new("ann"), Digest: []byte{0xff, 0}},
		&ticket{ID: "acme/t2", Tenant: "acme", Title: "Two"},
		&ticket{ID: "zeta/t1\x1b", Tenant: "zeta", Agent: new("")})
}

func startWithTickets(t *testing.T) *redistest.Server {
	server, _ := start(t)
	saveTickets(t, goredis.New(testbed.GoRedisClient(t, server.Addr)))
	return server
}

const listedTickets = `ticket  objects: 3, flags: --prefix=app: --hash-tags-before=/
  index digest: built, digest (text)
  index tenant,agent: built, tenant (text), agent (text)
  index tenant,title: built, unique, tenant (text), title (text,fold,nfc)
`

func TestList(t *testing.T) {
	server := startWithTickets(t)
	play(t,
		step{"list", 0, regexp.QuoteMeta(listedTickets + "building  objects: 1, flags: none"), ``},
		step{"list --prefix nothing", 0, ``, `.*warning: no collection.*`},
	)
	server.Must(t, "HSET", "app:ticket::indexes", "digest", "pending", "tenant,agent", "colour")
	play(t, step{"list --json", 0, regexp.QuoteMeta(`{"name":"ticket","prefix":"app:","objects":3,"hashTags":"before","separator":"/","longestSeparator":"/",` +
		`"flags":["--prefix=app:","--hash-tags-before=/"],"indexes":[{"name":"digest","state":"pending"},{"name":"tenant,agent","state":"unknown"},` +
		`{"name":"tenant,title","state":"built","unique":true,"fields":[{"path":"tenant","class":"text","fold":false,"nfc":false},` +
		`{"path":"title","class":"text","fold":true,"nfc":true}]}]}` + "\n" +
		`{"name":"building","prefix":"","objects":1,"hashTags":"none","flags":[],"indexes":[]}`), ``})

	// With no built index, only the keys tell of the separator.
	server.Must(t, "DEL", "app:ticket::indexes")
	play(t, step{"list --prefix app:", 0, `ticket .*\n  hash tags: the keys also fit a longer separator, up to "/t"`, ``})
}

func TestListQuotesStoredTextForATerminalAndAShell(t *testing.T) {
	server, _ := start(t)
	saveBuilding(t, server, automap.WithPrefix("$(a) 'b'\x1b:"), automap.WithName("n\u202e"))
	server.Must(t, "HSET", "$(a) 'b'\x1b:n\u202e::indexes", "x\n", "text")
	want := `"n\u202e"  objects: 1, flags: '--prefix=$(a) '\''b'\''\x1b:'` + "\n" + `  index "x\n": built, "x\n" (text)` + "\n"
	require.Equal(t, outcome{stdout: want}, run(t, "", "list", "--prefix", "$"))
}

func TestFind(t *testing.T) {
	server := startWithTickets(t)
	const find = "find ticket" + ticketFlags + " "
	play(t,
		step{find + "tenant=acme", 0, `acme/t2\nacme/t1`, ``},
		step{find + "tenant=acme --limit 1 --json", 0, `{"id":"acme/t2"}`, ``},
		step{find + "title=A,B=C tenant=acme", 0, `acme/t1`, ``},
		step{find + "tenant=acme --nil agent", 0, `acme/t2`, ``},
		step{find + "tenant=zeta agent=", 0, `"zeta/t1\\x1b"`, ``},
		step{find + "tenant=zeta --nil agent", 0, ``, ``},
		step{find + "--base64 digest=/wA=", 0, `acme/t1`, ``},

		step{find, 2, ``, `.*no field is given.*`},
		step{find + "acme", 2, ``, `.*"acme" is not of the form FIELD=VALUE`},
		step{find + "--base64 digest=!", 2, ``, `.*"digest" is not base64.*`},
		step{find + "tenant=acme --limit=-1", 2, ``, `.*--limit is negative`},
		step{find + "agent=ann", 2, ``, `.*no index .*\["digest" "tenant,agent" "tenant,title"\]`},
		step{"find ticket tenant=acme", 2, ``, `.*has some with --prefix "app:" --hash-tags-before.*`},
		step{"find building name=x", 2, ``, `.*has no indexes.*`},
	)
	server.Must(t, "HSET", "app:ticket::indexes", "digest", "pending")
	server.Must(t, "DEL", "app:ticket::index:tenant,title")
	server.Must(t, "SET", "app:ticket::index:tenant,agent", "1")
	play(t,
		step{find + "digest=x", 4, ``, `.*"digest" is not built: call Reindex`},
		step{find + "tenant=acme title=Two", 4, ``, `.*"tenant,title" was evicted or deleted.*`},
		step{find + "tenant=acme", 4, ``, `.*app:ticket::index:tenant,agent.*`},
	)
}

func TestListAndFindNeedOnlyTheRightToRead(t *testing.T) {
	server := startWithTickets(t)
	server.Must(t, "DEL", "app:ticket:{acme}/t2")
	server.Must(t, "ACL", "SETUSER", "reader", "on", ">s3cret", "~app:*", "+@all", "-@write")
	as := " --url redis://reader:s3cret@" + server.Addr
	play(t,
		step{"find ticket tenant=acme" + ticketFlags + as, 0, `acme/t1`, ``},
		step{"list" + as, 0, `ticket  objects: 2,.*nfc\)`, `.*warning: .*may not read keys such as "building:foo::meta"`},
	)
}

func TestListAndFindOnACluster(t *testing.T) {
	cluster := redistest.StartCluster(t)
	t.Setenv("REDIS_URL", "redis://"+cluster.Addrs()[0])
	saveTickets(t, goredis.New(testbed.GoRedisClient(t, cluster.Addrs()...)))
	play(t,
		step{"list", 0, regexp.QuoteMeta(listedTickets), ``},
		step{"find ticket tenant=acme" + ticketFlags, 0, `acme/t2\nacme/t1`, ``},
		step{"find ticket tenant=acme --prefix app:", 2, ``, `.*part of a cluster.*automap list.*`},
	)
}
