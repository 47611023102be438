package rediscmd

import (
	"math"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
)

// role is what a Kind does. The scripts know the roles by these numbers.
type role byte

const (
	plain   role = '0'
	guards  role = '1'
	adds    role = '2' // can create its key
	removes role = '3' // can remove its key
)

// translation says how a Kind is executed. A name in upper case is a Redis command, and one in lower case is a
// routine of the scripts.
type translation struct {
	name string
	role role
}

func (t translation) isCommand() bool { return t.name[0] <= 'Z' }

var kinds = map[backend.Kind]translation{
	backend.Type:             {"TYPE", plain},
	backend.Deadline:         {"deadline", plain},
	backend.Get:              {"GET", plain},
	backend.HMGet:            {"HMGET", plain},
	backend.HGetAll:          {"HGETALL", plain},
	backend.HLen:             {"HLEN", plain},
	backend.HScan:            {"HSCAN", plain},
	backend.LRange:           {"LRANGE", plain},
	backend.LLen:             {"LLEN", plain},
	backend.SMembers:         {"SMEMBERS", plain},
	backend.SIsMember:        {"SISMEMBER", plain},
	backend.SCard:            {"SCARD", plain},
	backend.SScan:            {"SSCAN", plain},
	backend.ZScore:           {"ZSCORE", plain},
	backend.ZRank:            {"ZRANK", plain},
	backend.ZRevRank:         {"ZREVRANK", plain},
	backend.ZCard:            {"ZCARD", plain},
	backend.ZRange:           {"ZRANGE", plain},
	backend.ZRevRange:        {"ZREVRANGE", plain},
	backend.ZRangeByScore:    {"ZRANGEBYSCORE", plain},
	backend.ZRevRangeByScore: {"ZREVRANGEBYSCORE", plain},
	backend.ZRangeByLex:      {"ZRANGEBYLEX", plain},
	backend.ZRevRangeByLex:   {"ZREVRANGEBYLEX", plain},

	backend.HasType:   {"hastype", guards},
	backend.Equals:    {"equals", guards},
	backend.Contains:  {"contains", guards},
	backend.Between:   {"between", guards},
	backend.HEquals:   {"hequals", guards},
	backend.HAbsent:   {"habsent", guards},
	backend.HLenIs:    {"hlenis", guards},
	backend.HContains: {"hcontains", guards},
	backend.HLacks:    {"hlacks", guards},
	backend.HAllLack:  {"halllack", guards},
	backend.ZOnly:     {"zonly", guards},
	backend.HasDigest: {"hasdigest", guards},
	backend.Outlives:  {"outlives", guards},

	backend.Set:      {"SET", adds},
	backend.IncrBy:   {"INCRBY", adds},
	backend.Unlink:   {"UNLINK", removes},
	backend.HSet:     {"HSET", adds},
	backend.HDel:     {"HDEL", removes},
	backend.HPrepend: {"hprepend", adds},
	backend.HMax:     {"hmax", adds},
	backend.RPush:    {"RPUSH", adds},
	backend.SAdd:     {"SADD", adds},
	backend.SRem:     {"SREM", removes},
	backend.ZAdd:     {"ZADD", adds},
	backend.ZRem:     {"ZREM", removes},
	backend.ZIncrBy:  {"ZINCRBY", adds},

	backend.Inherit:       {"inherit", plain},
	backend.InheritIfNone: {"inheritifnone", plain},
	backend.ExpireAt:      {"PEXPIREAT", removes},
	backend.ExpireIn:      {"expirein", removes},
	backend.Persist:       {"PERSIST", plain},
}

// maxKeywords is the most words that appendArgs adds to those of an op.
const maxKeywords = 2

// appendArgs appends the arguments that follow the key in the command for a valid op.
func appendArgs(dst []string, op backend.Op) []string {
	args := op.Args
	switch op.Kind {
	case backend.HScan, backend.SScan:
		return append(dst, args[0], "COUNT", args[1])
	case backend.ZRange, backend.ZRevRange:
		return append(dst, args[0], args[1], "WITHSCORES")
	case backend.ZRangeByScore, backend.ZRevRangeByScore:
		return append(dst, scoreBound(args[0]), scoreBound(args[1]), "WITHSCORES", "LIMIT", args[2], args[3])
	case backend.ZRangeByLex, backend.ZRevRangeByLex:
		return append(dst, args[0], args[1], "LIMIT", args[2], args[3])
	case backend.ZAdd, backend.ZIncrBy:
		for i := 0; i < len(args); i += 2 {
			dst = append(dst, score(args[i]), args[i+1])
		}
		return dst
	default:
		return append(dst, args...)
	}
}

// score respells a number, because Go reads some spellings that Redis would refuse halfway through a plan.
func score(text string) string {
	f, _ := strconv.ParseFloat(text, 64)
	switch {
	case math.IsInf(f, 1):
		return "+inf"
	case math.IsInf(f, -1):
		return "-inf"
	}
	return strconv.FormatFloat(f, 'g', -1, 64)
}

func scoreBound(text string) string {
	if number, open := strings.CutPrefix(text, "("); open {
		return "(" + score(number)
	}
	return score(text)
}
