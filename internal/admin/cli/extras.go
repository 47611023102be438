package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap/internal/admin"
)

// extrasScript answers an admin.ExtrasQuery on the server, so that the entries are not sent a second time.
// A key that is no stream any more has no extras.
const extrasScript = `
local key, from, to, count = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local found, first = 0, ''
if redis.call('TYPE', key).ok ~= 'stream' then return {'0', ''} end
if count == '0' then
  local info = redis.call('XINFO', 'STREAM', key)
  for i = 1, #info, 2 do
    if info[i] == 'groups' then found = info[i + 1] end
  end
else
  for _, entry in ipairs(redis.call('XRANGE', key, from, to, 'COUNT', count)) do
    if #entry[2] > 2 then
      if found == 0 then first = entry[1] end
      found = found + 1
    end
  end
end
return {tostring(found), first}`

// findExtras is admin.Database.FindExtras, in one round trip.
func (s *server) findExtras(ctx context.Context, queries []admin.ExtrasQuery) ([]admin.Extras, error) {
	pipe := s.client.Pipeline()
	calls := make([]*redis.Cmd, len(queries))
	for i, q := range queries {
		calls[i] = pipe.Eval(ctx, extrasScript, []string{q.Key}, q.From, q.To, q.Count)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("looking for consumer groups and extra fields in streams: %w", err)
	}
	answers := make([]admin.Extras, len(queries))
	for i, call := range calls {
		reply, err := call.StringSlice()
		if err != nil || len(reply) != 2 {
			return nil, fmt.Errorf("the server gave a malformed reply about the stream %q", queries[i].Key)
		}
		answers[i].FirstID = reply[1]
		if answers[i].Count, err = strconv.Atoi(reply[0]); err != nil {
			return nil, err
		}
	}
	return answers, nil
}
