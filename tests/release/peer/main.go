// Peer is an application of automap that takes its calls from standard input, one a line, and answers each with a line.
//
// It is built against the first release too, so it may use only the public API of that release.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
)

// callTime keeps a call that hangs from hanging its test.
const callTime = time.Minute

func main() {
	useRueidis := flag.Bool("rueidis", false, "use rueidis in place of go-redis")
	flag.Parse()
	b, err := connect(*useRueidis, flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	a, err := newApp(b)
	if err != nil {
		log.Fatal(err)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(a.answer(lines.Text()))
	}
}

// connect takes the address of one server, or those of a cluster.
func connect(useRueidis bool, addrs []string) (backend.Backend, error) {
	if len(addrs) == 0 {
		return nil, errors.New("no address is given")
	}
	if !useRueidis {
		return goredis.New(redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addrs})), nil
	}
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: addrs, ForceSingleClient: len(addrs) == 1})
	if err != nil {
		return nil, err
	}
	return rueidisdriver.New(client), nil
}

// call is a line of input: a verb, and then up to two words.
type call struct {
	ctx     context.Context
	id, arg string
}

// verbs gives the method for the first word of a line. A method that only writes returns no text.
var verbs = map[string]func(*app, call) (string, error){
	"create": (*app).create, "show": (*app).show, "update": (*app).update, "update-narrow": (*app).updateNarrow,
	"update-flat": (*app).updateFlat, "write-live": (*app).writeLive, "assign-live": (*app).assignLive,
	"replace": (*app).replace, "renew": (*app).renew, "lifetime": (*app).lifetime, "delete": (*app).delete,
	"find": (*app).find, "swap": (*app).swap, "delete-town": (*app).deleteTown, "reindex": (*app).reindex,
	"touch-session": (*app).touchSession, "show-session": (*app).showSession, "end-session": (*app).endSession,
	"add-event": (*app).addEvent, "events": (*app).listEvents,
	"contend": (*app).contend, "totals": (*app).totals,
	"register":   (*app).register,
	"found-club": (*app).foundClub, "renew-club": (*app).renewClub, "add-guest": (*app).addGuest,
	"add-member": (*app).addMember, "award": (*app).award, "visit": (*app).visit,
}

// answer returns the text of a call, "ok" if it has none, or its error. An error that tests expect is named by its class.
func (a *app) answer(line string) string {
	verb, rest, _ := strings.Cut(line, " ")
	id, arg, _ := strings.Cut(rest, " ")
	method, known := verbs[verb]
	if !known {
		return "unknown verb " + verb
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTime)
	defer cancel()
	text, err := method(a, call{ctx: ctx, id: id, arg: arg})
	switch {
	case errors.Is(err, automap.ErrNotFound):
		return "ErrNotFound"
	case errors.Is(err, automap.ErrDuplicate):
		return "ErrDuplicate"
	case errors.Is(err, automap.ErrExists):
		return "ErrExists"
	case err != nil:
		return fmt.Sprintf("error %q", err)
	case text == "":
		return "ok"
	default:
		return text
	}
}
