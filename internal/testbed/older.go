package testbed

import (
	"context"
	"slices"

	"github.com/automap/automap/backend"
)

// Older returns b as a driver that was written for the first release would be: it lacks the kinds added since.
func Older(b backend.Backend) backend.Backend { return &older{b} }

type older struct{ backend.Backend }

func isNewer(kind backend.Kind) bool {
	return slices.Contains([]backend.Kind{
		backend.HasDigest, backend.Outlives, backend.InheritIfNone,
		backend.ZContains, backend.ExpiresWithin, backend.ExpireAlong, backend.Intact, backend.Listed, backend.Enlist,
		backend.HScanQuoted, backend.HFollow, backend.HSetFrom,
		backend.XRange, backend.XRevRange, backend.XLen, backend.XLastID, backend.XAdd, backend.XPut, backend.XDel, backend.XTrim, backend.XCap,
		backend.ZRemRangeByScore, backend.IncrGuarded, backend.Publish,
	}, kind)
}

func (o *older) Info() backend.Info {
	info := o.Backend.Info()
	info.Kinds = slices.DeleteFunc(info.Kinds, isNewer)
	info.Clock, info.Inspector, info.Subscriber = nil, nil, nil
	return info
}

func (o *older) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	if slices.ContainsFunc(slices.Concat(plan.Guards, plan.Ops), func(op backend.Op) bool { return isNewer(op.Kind) }) {
		return backend.WriteResult{}, backend.NotApplied(backend.ErrUnsupported)
	}
	return o.Backend.Write(ctx, plan)
}
