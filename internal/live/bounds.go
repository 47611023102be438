package live

import (
	"math"
	"math/big"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/txn"
)

// Increment returns the op that adds delta to a counter, if the sum is from low to high.
func Increment(key string, delta, low, high int64) txn.LiveOp {
	return txn.LiveOp{Op: layout.Op(backend.IncrGuarded, key, strconv.FormatInt(delta, 10)), Low: low, High: high}
}

func deltaOf(increment txn.LiveOp) int64 {
	delta, _ := layout.ParseInt(increment.Args[0])
	return delta
}

// StartGuard returns the guard that a counter starts at a number from which each increment in turn stays within its bounds.
func StartGuard(key string, increments ...txn.LiveOp) backend.Op {
	from, to, sum := big.NewInt(math.MinInt64), big.NewInt(math.MaxInt64), new(big.Int)
	for _, increment := range increments {
		sum.Add(sum, big.NewInt(deltaOf(increment)))
		if least := new(big.Int).Sub(big.NewInt(increment.Low), sum); least.Cmp(from) > 0 {
			from = least
		}
		if greatest := new(big.Int).Sub(big.NewInt(increment.High), sum); greatest.Cmp(to) < 0 {
			to = greatest
		}
	}
	if from.Cmp(to) > 0 {
		// No number will do, and the two may be no int64.
		return layout.Op(backend.Between, key, "1", "0")
	}
	return layout.Op(backend.Between, key, from.String(), to.String())
}

// explainRefusal returns the error of the first increment that fails on a counter which starts at n.
func explainRefusal(n int64, increments []txn.LiveOp) error {
	for _, increment := range increments {
		delta := deltaOf(increment)
		overflows := (n+delta > n) != (delta > 0)
		n += delta
		switch unbounded := increment.Low == math.MinInt64 && increment.High == math.MaxInt64; {
		case overflows && unbounded:
			return ErrOverflow(delta)
		case overflows || n < increment.Low || n > increment.High:
			return fault.New(fault.ErrOutOfRange, "adding %d would take the counter outside %d to %d", delta, increment.Low, increment.High)
		}
	}
	return fault.ErrOutOfRange
}

// ErrOverflow returns the error of an increment whose sum is no int64.
func ErrOverflow(delta int64) error {
	return fault.New(fault.ErrInvalid, "adding %d would overflow the counter", delta)
}
