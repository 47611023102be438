package rediscmd

import (
	"strconv"

	"github.com/automap/automap/backend"
)

// Layouts of arguments that several commands share.
var (
	pageArgs       = []string{nextArg, "COUNT", nextArg}
	rankRangeArgs  = []string{nextArg, nextArg, "WITHSCORES"}
	scoreRangeArgs = []string{nextScore, nextScore, "WITHSCORES", "LIMIT", nextArg, nextArg}
	lexRangeArgs   = []string{nextArg, nextArg, "LIMIT", nextArg, nextArg}
	scoredArgs     = []string{nextScore, nextArg}
)

// rows says how each Kind is executed. A Kind that is one Redis command needs its row and nothing else. A routine
// also has a branch in lua/read.lua, lua/guard.lua or lua/write.lua.
var rows = map[backend.Kind]*row{
	backend.Type:             {name: "TYPE", effect: reads, reply: statusText},
	backend.Deadline:         {name: "deadline", effect: reads, reply: byRoutine},
	backend.Get:              {name: "GET", effect: reads, reply: oneValue},
	backend.HMGet:            {name: "HMGET", effect: reads, reply: joinedChunks},
	backend.HGetAll:          {name: "HGETALL", effect: reads, reply: array},
	backend.HLen:             {name: "HLEN", effect: reads, reply: oneValue},
	backend.HScan:            {name: "HSCAN", effect: reads, reply: array, args: pageArgs},
	backend.HScanQuoted:      {name: "hscanquoted", effect: reads, reply: byRoutine},
	backend.LRange:           {name: "LRANGE", effect: reads, reply: array},
	backend.LLen:             {name: "LLEN", effect: reads, reply: oneValue},
	backend.SMembers:         {name: "SMEMBERS", effect: reads, reply: array},
	backend.SIsMember:        {name: "SISMEMBER", effect: reads, reply: oneValue},
	backend.SCard:            {name: "SCARD", effect: reads, reply: oneValue},
	backend.SScan:            {name: "SSCAN", effect: reads, reply: array, args: pageArgs},
	backend.ZScore:           {name: "ZSCORE", effect: reads, reply: oneValue},
	backend.ZRank:            {name: "ZRANK", effect: reads, reply: oneValue},
	backend.ZRevRank:         {name: "ZREVRANK", effect: reads, reply: oneValue},
	backend.ZCard:            {name: "ZCARD", effect: reads, reply: oneValue},
	backend.ZRange:           {name: "ZRANGE", effect: reads, reply: array, args: rankRangeArgs},
	backend.ZRevRange:        {name: "ZREVRANGE", effect: reads, reply: array, args: rankRangeArgs},
	backend.ZRangeByScore:    {name: "ZRANGEBYSCORE", effect: reads, reply: array, args: scoreRangeArgs},
	backend.ZRevRangeByScore: {name: "ZREVRANGEBYSCORE", effect: reads, reply: array, args: scoreRangeArgs},
	backend.ZRangeByLex:      {name: "ZRANGEBYLEX", effect: reads, reply: array, args: lexRangeArgs},
	backend.ZRevRangeByLex:   {name: "ZREVRANGEBYLEX", effect: reads, reply: array, args: lexRangeArgs},

	backend.HasType:   {name: "hastype", effect: guards, reply: verdict},
	backend.Equals:    {name: "equals", effect: guards, reply: verdict},
	backend.Contains:  {name: "contains", effect: guards, reply: verdict},
	backend.Between:   {name: "between", effect: guards, reply: verdict, arithmetic: true},
	backend.HEquals:   {name: "hequals", effect: guards, reply: verdict},
	backend.HAbsent:   {name: "habsent", effect: guards, reply: verdict},
	backend.HLenIs:    {name: "hlenis", effect: guards, reply: verdict},
	backend.HContains: {name: "hcontains", effect: guards, reply: verdict},
	backend.HLacks:    {name: "hlacks", effect: guards, reply: verdict},
	backend.HAllLack:  {name: "halllack", effect: guards, reply: verdict},
	backend.ZOnly:     {name: "zonly", effect: guards, reply: verdict},
	backend.HasDigest: {name: "hasdigest", effect: guards, reply: verdict},
	backend.Outlives:  {name: "outlives", effect: guards, reply: verdict, fromPTTL: outlivesReply},

	backend.ZContains:     {name: "zcontains", effect: guards, reply: verdict},
	backend.ExpiresWithin: {name: "expireswithin", effect: guards, reply: verdict},
	backend.Intact:        {name: "intact", effect: guards, reply: verdict, namesKeys: true},
	backend.Listed:        {name: "listed", effect: guards, reply: verdict},

	backend.Set: {
		name: "SET", effect: creates, reply: noReply, args: []string{nextArg, "KEEPTTL"},
		probes: []string{"SET v XX"}, ignoresType: true,
	},
	backend.IncrBy: {name: "INCRBY", effect: creates, reply: storedInt64, probes: []string{"INCRBY x", "GET"}, arithmetic: true},
	backend.Unlink: {name: "UNLINK", effect: unlinks, reply: noReply, probes: []string{"UNLINK"}},

	backend.HSet:     {name: "HSET", effect: creates, reply: sumOfChunks, probes: []string{"HSET f v f"}},
	backend.HDel:     {name: "HDEL", effect: shrinks, reply: sumOfChunks, probes: []string{"HDEL f"}},
	backend.HPrepend: {name: "hprepend", effect: creates, reply: byRoutine, probes: []string{"HGET f", "HSET f v f"}},
	backend.HMax:     {name: "hmax", effect: creates, reply: byRoutine, probes: []string{"HGET f", "HSET f v f"}},
	backend.HFollow:  {name: "hfollow", effect: edits, reply: byRoutine, probes: []string{"HGET f", "HSET f v f"}},
	backend.HSetFrom: {
		name: "hsetfrom", effect: creates, reply: byRoutine, namesKeys: true, afterNames: 2,
		probes: []string{"TYPE", "GET", "HSET f v f"},
	},

	backend.RPush: {name: "RPUSH", effect: creates, reply: lastOfChunks, probes: []string{"RPUSH v"}, probeCreates: true},

	backend.SAdd: {name: "SADD", effect: creates, reply: sumOfChunks, probes: []string{"SADD m"}, probeCreates: true},
	backend.SRem: {name: "SREM", effect: shrinks, reply: sumOfChunks, probes: []string{"SREM m"}},

	backend.ZAdd: {name: "ZADD", effect: creates, reply: sumOfChunks, args: scoredArgs, probes: []string{"ZADD XX 0 m"}},
	backend.ZRem: {name: "ZREM", effect: shrinks, reply: sumOfChunks, probes: []string{"ZREM m"}},
	backend.ZIncrBy: {
		name: "ZINCRBY", effect: creates, reply: oneValue, args: scoredArgs,
		probes: []string{"ZINCRBY x m"}, arithmetic: true,
	},

	backend.Inherit:       {name: "inherit", effect: inherits, reply: byRoutine},
	backend.InheritIfNone: {name: "inheritifnone", effect: inherits, reply: byRoutine},
	backend.ExpireAt:      {name: "expireat", effect: expires, reply: byRoutine, probes: []string{"PEXPIREAT 1"}},
	backend.ExpireIn:      {name: "expirein", effect: expires, reply: byRoutine, probes: []string{"PEXPIREAT 1"}},
	backend.ExpireAlong:   {name: "expirealong", effect: expires, reply: byRoutine, probes: []string{"PEXPIREAT 1", "PERSIST"}},
	backend.Persist:       {name: "PERSIST", effect: edits, reply: noReply, probes: []string{"PERSIST"}},

	backend.Enlist: {name: "enlist", effect: edits, reply: byRoutine, namesKeys: true, probes: []string{"TYPE", "HMGET f", "HSET f v f", "HDEL f"}},

	backend.ZRemRangeByScore: {
		name: "ZREMRANGEBYSCORE", effect: shrinks, reply: sumOfChunks, args: []string{nextScore, nextScore},
		probes: []string{"ZREMRANGEBYSCORE 1 0"}, optional: true,
	},
	backend.IncrGuarded: {name: "INCRBY", effect: creates, reply: storedInt64, probes: []string{"INCRBY x", "GET"}},
	backend.Publish:     {name: "publish", effect: publishes, reply: byRoutine},

	backend.XRange:    {name: "xrange", effect: reads, reply: byRoutine, probes: []string{"XRANGE - +"}, optional: true},
	backend.XRevRange: {name: "xrevrange", effect: reads, reply: byRoutine, probes: []string{"XREVRANGE + -"}, optional: true},
	backend.XLen:      {name: "xlen", effect: reads, reply: byRoutine, probes: []string{"XLEN"}, optional: true},
	backend.XLastID:   {name: "xlastid", effect: reads, reply: byRoutine, probes: []string{"XLEN", "XINFO|STREAM"}, optional: true},
	backend.XAdd:      {name: "xadd", effect: creates, reply: byRoutine, probes: []string{"XADD NOMKSTREAM * f v"}, optional: true},
	backend.XPut:      {name: "xput", effect: creates, reply: byRoutine, probes: []string{"XADD NOMKSTREAM * f v"}, optional: true},
	backend.XDel:      {name: "XDEL", effect: edits, reply: sumOfChunks, probes: []string{"XDEL 0-1"}, optional: true},
	backend.XTrim:     {name: "xtrim", effect: edits, reply: byRoutine, probes: []string{"XTRIM MAXLEN 0", "XRANGE - +", "XLEN"}, optional: true},
	backend.XCap: {
		name: "xcap", effect: creates, reply: byRoutine, namesKeys: true, afterNames: 2, ignoresType: true,
		probes: []string{"TYPE", "XLEN", "XRANGE - +", "XTRIM MAXLEN 0", "HSET f v f"}, optional: true,
	},
}

// outlivesReply turns the answer to PTTL, which is negative for a key with no deadline, into that of the guard.
func outlivesReply(pttl backend.Reply, op backend.Op) backend.Reply {
	margin, _ := strconv.Atoi(op.Args[0])
	if _, within := leadingNumber(pttl, margin+1); within {
		return backend.Reply{backend.Int(0)}
	}
	return backend.Reply{backend.Int(1)}
}
