package rueidis

import (
	"errors"
	"slices"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

func result(answer rueidis.RedisResult, exec bool) rediscmd.Result {
	message, err := answer.ToMessage()
	if err != nil && !rueidis.IsRedisNil(err) {
		return rediscmd.Result{Err: classify(err)}
	}
	if !exec || !message.IsArray() {
		return flatten(&message)
	}
	elements, _ := message.ToArray()
	results := make([]rediscmd.Result, len(elements))
	for i := range elements {
		results[i] = flatten(&elements[i])
	}
	return rediscmd.Result{Exec: results}
}

func flatten(message *rueidis.RedisMessage) rediscmd.Result {
	reply, err := appendValues(nil, message)
	if err != nil {
		return rediscmd.Result{Err: classify(err)}
	}
	return rediscmd.Result{Reply: reply}
}

func appendValues(reply backend.Reply, message *rueidis.RedisMessage) (backend.Reply, error) {
	switch {
	case message.IsNil():
		return append(reply, backend.Value{}), nil
	case message.IsInt64():
		n, err := message.ToInt64()
		return append(reply, backend.Int(n)), err
	case message.IsArray():
		elements, err := message.ToArray()
		reply = slices.Grow(reply, len(elements))
		for i := 0; i < len(elements) && err == nil; i++ {
			reply, err = appendValues(reply, &elements[i])
		}
		return reply, err
	case message.IsMap():
		fields, err := message.AsStrMap()
		reply = slices.Grow(reply, 2*len(fields))
		for field, text := range fields {
			reply = append(reply, backend.Text(field), backend.Text(text))
		}
		return reply, err
	}
	text, err := message.ToString()
	return append(reply, backend.Text(text)), err
}

func classify(err error) error {
	if reply, ok := errors.AsType[*rueidis.RedisError](err); ok {
		return rediscmd.ServerError(reply.Error())
	}
	if errors.Is(err, rueidis.ErrNoSlot) {
		return rediscmd.ServerError("CLUSTERDOWN " + err.Error())
	}
	return err
}
