package automap

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/session"
)

// SortedSet is a live field of distinct members in the order of their scores, in a Redis sorted set. Members are
// stored as in a Set, and those with equal scores go by their stored bytes. A NaN score is ErrInvalid.
// See Counter for what holds for all live fields.
type SortedSet[T any] struct {
	_ [0]*T
	cell
}

// Scored is a member of a SortedSet and its score.
type Scored[T any] struct {
	Member T       `json:"member"`
	Score  float64 `json:"score"`
}

// SortedSetOf returns a sorted set that replaces what is stored with the given members at Save.
func SortedSetOf[T any](members ...Scored[T]) SortedSet[T] {
	var s SortedSet[T]
	assignScored(&s.cell, members)
	return s
}

// The positions of the fields of Scored, for the code that does not know its T.
const (
	memberField = iota
	scoreField
)

func assignScored(c *cell, members any) {
	field.HandleIn(c).Push(scoredAssignment(reflect.ValueOf(members)))
}

// scoredAssignment takes a slice of Scored.
func scoredAssignment(members reflect.Value) field.Edit {
	n, member := members.Len(), members.Type().Elem().Field(memberField).Type
	content := field.Content{Items: reflect.MakeSlice(reflect.SliceOf(member), n, n), Scores: make([]float64, n)}
	for i := range n {
		content.Items.Index(i).Set(members.Index(i).Field(memberField))
		content.Scores[i] = members.Index(i).Field(scoreField).Float()
	}
	return field.Edit{Action: field.Assign, Content: content}
}

//go:noinline
func scored[T any](content field.Content, err error) ([]Scored[T], error) {
	var members []Scored[T]
	for i, member := range itemsOf[T](content.Items) {
		members = append(members, Scored[T]{member, content.Scores[i]})
	}
	return members, err
}

// scoredPage returns a slice of Scored[T].
func scoredPage[T any](content field.Content) reflect.Value {
	members, _ := scored[T](content, nil)
	return reflect.ValueOf(members)
}

// Items returns the members in memory: from the lowest score if they were loaded, and as given if they were assigned.
func (s *SortedSet[T]) Items() []Scored[T] {
	members, _ := scored[T](shown(&s.cell), nil)
	return members
}

// Loaded reports whether Items has the whole set.
func (s *SortedSet[T]) Loaded() bool { return loaded(&s.cell) }

// Key is as Counter.Key.
func (s *SortedSet[T]) Key() string { return storageKey(&s.cell) }

// Put adds a member, or changes its score.
func (s *SortedSet[T]) Put(ctx context.Context, member T, score float64) error {
	return putScored(ctx, &s.cell, []T{member}, score)
}

// putScored takes a slice of the one member.
func putScored(ctx context.Context, c *cell, member any, score float64) error {
	return errOnly(writeContent(ctx, c, "SortedSet.Put", backend.ZAdd, oneScored(member, score)))
}

func oneScored(member any, score float64) field.Content {
	return field.Content{Items: reflect.ValueOf(member), Scores: []float64{score}}
}

// Incr adds delta to a member's score, which starts at 0, and returns the sum.
func (s *SortedSet[T]) Incr(ctx context.Context, member T, delta float64) (float64, error) {
	return incrScore(ctx, &s.cell, []T{member}, delta)
}

// incrScore takes a slice of the one member.
func incrScore(ctx context.Context, c *cell, member any, delta float64) (float64, error) {
	return atPlace(ctx, c, "SortedSet.Incr", func(f live.Field) (float64, error) {
		args, err := document.EncodeContent(f.Binding.Field, oneScored(member, delta))
		if err != nil {
			return 0, err
		}
		reply, err := f.Write(backend.ZIncrBy, args...)
		if errors.Is(err, backend.ErrBadNumber) {
			err = invalid("the sum of the two infinities would be NaN")
		}
		return scoreIn(reply), err
	})
}

func scoreIn(reply session.Reply) float64 {
	n, _ := strconv.ParseFloat(reply.Text(), 64)
	return n
}

// Delete removes members, and returns how many were there.
func (s *SortedSet[T]) Delete(ctx context.Context, members ...T) (int, error) {
	return writeItems(ctx, &s.cell, "SortedSet.Delete", backend.ZRem, cloned(members))
}

// DeleteByScore removes the members with scores from low to high, both included, and returns how many there were.
func (s *SortedSet[T]) DeleteByScore(ctx context.Context, low, high float64) (int, error) {
	return deleteByScore(ctx, &s.cell, low, high)
}

func deleteByScore(ctx context.Context, c *cell, low, high float64) (int, error) {
	return atPlace(ctx, c, "SortedSet.DeleteByScore", func(f live.Field) (int, error) {
		from, badLow := document.FormatScore(low)
		to, badHigh := document.FormatScore(high)
		if badLow != nil || badHigh != nil {
			return 0, invalid("a bound is NaN")
		}
		return integer(f.Write(backend.ZRemRangeByScore, from, to))
	})
}

// Putting returns the change that Put would make, for a Commit.
func (s *SortedSet[T]) Putting(member T, score float64) Change {
	return changeContent(&s.cell, backend.ZAdd, oneScored([]T{member}, score))
}

// Deleting returns the change that Delete would make, for a Commit.
func (s *SortedSet[T]) Deleting(members ...T) Change {
	return changeItems(&s.cell, backend.ZRem, cloned(members))
}

// Score reads a member's score, and whether it is there.
func (s *SortedSet[T]) Score(ctx context.Context, member T) (float64, bool, error) {
	return readScore(ctx, &s.cell, &member)
}

func readScore(ctx context.Context, c *cell, member any) (float64, bool, error) {
	reply, err := readMember(ctx, c, "SortedSet.Score", backend.ZScore, member)
	return scoreIn(reply), reply.Present(), err
}

// Rank reads a member's position, where the lowest score has 0, and whether it is there.
func (s *SortedSet[T]) Rank(ctx context.Context, member T) (int, bool, error) {
	return rank(ctx, &s.cell, "SortedSet.Rank", backend.ZRank, &member)
}

// RankDesc is Rank from the highest score.
func (s *SortedSet[T]) RankDesc(ctx context.Context, member T) (int, bool, error) {
	return rank(ctx, &s.cell, "SortedSet.RankDesc", backend.ZRevRank, &member)
}

func rank(ctx context.Context, c *cell, op string, kind backend.Kind, member any) (int, bool, error) {
	reply, err := readMember(ctx, c, op, kind, member)
	return int(reply.Int()), reply.Present(), err
}

// Range reads at most limit members from the rank offset on. A negative offset counts from the end.
func (s *SortedSet[T]) Range(ctx context.Context, offset, limit int) ([]Scored[T], error) {
	return scored[T](readRange(ctx, &s.cell, "SortedSet.Range", backend.ZRange, offset, limit))
}

// RangeDesc is Range from the highest score, so RangeDesc(ctx, 0, 10) gives the top ten.
func (s *SortedSet[T]) RangeDesc(ctx context.Context, offset, limit int) ([]Scored[T], error) {
	return scored[T](readRange(ctx, &s.cell, "SortedSet.RangeDesc", backend.ZRevRange, offset, limit))
}

// RangeByScore reads the members with scores from low to high, both included. It skips offset of them, and takes at
// most limit.
func (s *SortedSet[T]) RangeByScore(ctx context.Context, low, high float64, offset, limit int) ([]Scored[T], error) {
	return scored[T](readByScore(ctx, &s.cell, "SortedSet.RangeByScore", backend.ZRangeByScore, low, high, offset, limit))
}

// RangeByScoreDesc is RangeByScore from the highest score.
func (s *SortedSet[T]) RangeByScoreDesc(ctx context.Context, low, high float64, offset, limit int) ([]Scored[T], error) {
	return scored[T](readByScore(ctx, &s.cell, "SortedSet.RangeByScoreDesc", backend.ZRevRangeByScore, high, low, offset, limit))
}

func readByScore(ctx context.Context, c *cell, op string, kind backend.Kind, from, to float64, offset, limit int) (field.Content, error) {
	start, badStart := document.FormatScore(from)
	stop, badStop := document.FormatScore(to)
	if badStart != nil || badStop != nil || offset < 0 || limit < 0 {
		return field.Content{}, public(op, invalid("a bound is NaN, or the offset or the limit is negative"))
	}
	return readContent(ctx, c, op, kind, start, stop, strconv.Itoa(min(offset, maxLength)), strconv.Itoa(limit))
}

// Len reads the number of members.
func (s *SortedSet[T]) Len(ctx context.Context) (int, error) {
	return length(ctx, &s.cell, "SortedSet.Len", backend.ZCard)
}

// All reads the whole set at once, and yields it from the lowest score.
func (s *SortedSet[T]) All(ctx context.Context) iter.Seq2[Scored[T], error] {
	return each[Scored[T]](whole(ctx, &s.cell, "SortedSet.All", scoredPage[T], backend.ZRange, "0", "-1"))
}

// Clear removes all members.
func (s *SortedSet[T]) Clear(ctx context.Context) error {
	return clearField(ctx, &s.cell, "SortedSet.Clear")
}

// MarshalJSON writes an array of Scored, or null if the set is not loaded.
func (s SortedSet[T]) MarshalJSON() ([]byte, error) {
	if !loaded(&s.cell) {
		return null(), nil
	}
	return marshalSlice(new(s.Items()))
}

// UnmarshalJSON assigns an array of Scored. It does nothing for null, or for the array that is loaded.
func (s *SortedSet[T]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(s, &s.cell, data, new([]Scored[T]), scoredAssignment)
}
