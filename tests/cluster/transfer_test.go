package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/tests/cluster/bank"
)

// fate is what befalls the write of a transfer, and what follows from that if the transfer has no rival.
type fate struct {
	name   string
	action redistest.Action
	// givesUp ends the call's context at the mishap, so that it cannot look for its write.
	givesUp bool
	answer  bank.Answer
	stored  bool
}

var fates = []fate{
	{name: "nothing goes wrong", action: redistest.Forward, answer: bank.Acknowledged, stored: true},
	{name: "the reply is dropped", action: redistest.DropReply, answer: bank.Acknowledged, stored: true},
	{name: "the request is lost", action: redistest.Refuse, answer: bank.Acknowledged, stored: true},
	{name: "the reply is dropped, and the caller gives up", action: redistest.DropReply, givesUp: true, answer: bank.Unknown, stored: true},
	{name: "the request is lost, and the caller gives up", action: redistest.Refuse, givesUp: true, answer: bank.Unknown},
}

// teller makes transfers over unreliable connections, and keeps their receipts.
type teller struct {
	t        *testing.T
	line     unreliable
	bank     *bank.Bank
	receipts bank.Receipts
	// auditor meets no mishap.
	auditor *bank.Bank
	// begun counts the transfers, and dropped the replies that the server has sent and no client has got.
	begun, dropped atomic.Int64
}

func newTeller(t *testing.T, bed *testbed.Bed, indexed bool) *teller {
	tl := &teller{t: t, line: newUnreliable(t, bed)}
	var err error
	tl.bank, err = bank.Open(tl.line.backend, indexed)
	require.NoError(t, err)
	tl.auditor, err = bank.Open(bed.Backend, indexed)
	require.NoError(t, err)
	require.NoError(t, tl.auditor.Create(t.Context()))
	return tl
}

// transfer makes one transfer, whose write meets the given fate.
func (tl *teller) transfer(from, to bank.Address, amount int64, f fate) (token string, answer bank.Answer) {
	ctx, cancel := context.WithTimeout(tl.t.Context(), time.Minute)
	defer cancel()
	transfer := bank.Transfer{Token: fmt.Sprintf("transfer-%06d", tl.begun.Add(1)), From: from, To: to, Amount: amount}
	if f.action != redistest.Forward {
		tl.line.plan(transfer.Token, mishap{f.action, func() {
			if f.action == redistest.DropReply {
				tl.dropped.Add(1)
			}
			if f.givesUp {
				cancel()
			}
		}})
	}
	changes, err := tl.bank.Prepare(ctx, transfer)
	if err == nil {
		err = automap.Commit(ctx, changes...)
	}
	// A rival or a broken connection explains none of these.
	for _, wrong := range []error{automap.ErrUnsupported, automap.ErrInvalid, automap.ErrCorrupt, automap.ErrNotFound, automap.ErrExists} {
		assert.NotErrorIs(tl.t, err, wrong)
	}
	switch {
	case err == nil:
		answer = bank.Acknowledged
	case errors.Is(err, automap.ErrOutcomeUnknown):
		answer = bank.Unknown
	default:
		answer = bank.Refused
	}
	tl.receipts.Add(transfer, answer)
	return transfer.Token, answer
}

// startRivals makes random transfers between the accounts from several goroutines, until stop is called.
func (tl *teller) startRivals(accounts []bank.Address) (stop func()) {
	seed := testbed.Seed(tl.t)
	var running sync.WaitGroup
	var over atomic.Bool
	for n := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, n))
		running.Go(func() {
			for !over.Load() {
				order, f := random.Perm(len(accounts)), fates[0]
				if random.IntN(3) == 0 {
					f = fates[random.IntN(len(fates))]
				}
				tl.transfer(accounts[order[0]], accounts[order[1]], 1+random.Int64N(60), f)
			}
		})
	}
	stop = func() {
		over.Store(true)
		running.Wait()
	}
	tl.t.Cleanup(stop)
	return stop
}

// awaitProgress waits until more transfers have been acknowledged, another reply has been dropped, and a transfer has
// been refused.
func (tl *teller) awaitProgress() {
	acknowledged, dropped := tl.receipts.Count(bank.Acknowledged)+testbed.Scale(5, 50), tl.dropped.Load()
	require.Eventually(tl.t, func() bool {
		return tl.receipts.Count(bank.Acknowledged) >= acknowledged && tl.dropped.Load() > dropped && tl.receipts.Count(bank.Refused) > 0
	}, time.Minute, time.Millisecond)
}

// audit returns the tokens of the stored transfers. It tries again, since a write whose caller gave up may arrive while it reads.
func (tl *teller) audit() (stored map[string]bool) {
	require.EventuallyWithT(tl.t, func(c *assert.CollectT) {
		var err error
		stored, err = tl.auditor.Audit(tl.t.Context(), &tl.receipts)
		require.NoError(c, err)
		require.NoError(c, tl.auditor.CheckIndexes(tl.t.Context()))
	}, 20*time.Second, 5*time.Millisecond)
	return stored
}

// eachBank runs test for transfers within one repository, between two, and with an index on the balance.
func eachBank(t *testing.T, on func(*testing.T, func(*testing.T, *testbed.Bed)), test func(*testbed.Bed, *teller, []bank.Address)) {
	for _, c := range []struct {
		name     string
		accounts []bank.Address
		indexed  bool
	}{
		{"one repository", bank.Accounts[:2], false},
		{"two repositories", bank.Accounts[1:], false},
		{"indexed balance", bank.Accounts, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			on(t, func(t *testing.T, bed *testbed.Bed) { test(bed, newTeller(t, bed, c.indexed), c.accounts) })
		})
	}
}

func TestTransferWhoseConnectionBreaksIsWholeOrAbsent(t *testing.T) {
	eachBank(t, everywhere, func(_ *testbed.Bed, tl *teller, accounts []bank.Address) {
		// The first fate loads the script, so that no mishap is spent on a request which the server turns away.
		for _, f := range fates {
			dropped := tl.dropped.Load()
			token, answer := tl.transfer(accounts[0], accounts[len(accounts)-1], 70, f)
			require.Equal(tl.t, f.answer, answer, f.name)
			require.Equal(tl.t, f.stored, tl.audit()[token], f.name)
			require.Equal(tl.t, f.action == redistest.DropReply, tl.dropped.Load() > dropped, f.name)
		}
	})
}

func TestConcurrentTransfersKeepTheSum(t *testing.T) {
	eachBank(t, everywhere, func(_ *testbed.Bed, tl *teller, accounts []bank.Address) {
		stop := tl.startRivals(accounts)
		tl.awaitProgress()
		stop()
		tl.audit()
	})
}

func TestTransfersKeepTheSumWhileTheirSlotMoves(t *testing.T) {
	eachBank(t, each, func(bed *testbed.Bed, tl *teller, accounts []bank.Address) {
		t, stop := tl.t, tl.startRivals(accounts)
		for move := range testbed.Scale(1, 4) {
			tl.awaitProgress()
			first := accounts[move%len(accounts)].Root()
			migration, err := bed.Cluster.BeginMigration(slotOf(t, bed.Cluster, first))
			require.NoError(t, err)
			require.NoError(t, migration.From.ResetCounts())
			// One account is now on both nodes, and its partner on the old one.
			require.NoError(t, migration.MoveKeys(first))
			assert.Eventually(t, func() bool { return turnedAway(migration.From) > 0 }, time.Minute, time.Millisecond)
			require.NoError(t, migration.Finish())

			require.Empty(t, migration.From.Must(t, "KEYS", "*{"+bank.Tenant+"}*"))
			for _, a := range bank.Accounts {
				require.EqualValues(t, 1, migration.To.Must(t, "EXISTS", a.Root()), a.Root())
			}
		}
		tl.awaitProgress()
		stop()
		tl.audit()
	})
}
