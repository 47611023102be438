package read

import (
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/session"
)

// readerTurns keeps a reading from starving. One that has begun again reads all the keys that it knows in one plan, which
// mostly ends it. If it is outraced once more, as by a writer that adds nested lists, the repository's writers wait for it.
type readerTurns struct {
	// contender is nil until the reading has begun again, and restarts is how often it had at the last plan.
	contender *queue.Contender
	restarts  int
}

// await comes before each plan of the reading.
func (t *readerTurns) await(s *session.Session, q *queue.Queue, r *graph.Reading) error {
	if r.Restarts == t.restarts {
		return nil
	}
	t.restarts = r.Restarts
	t.contender.End(queue.Outraced)
	if t.contender == nil {
		t.contender = q.At(r.Key, queue.Bystander)
	}
	return t.contender.Begin(s)
}

// end comes after the reading, whatever its result.
func (t *readerTurns) end() { t.contender.End(queue.Succeeded) }
