package conformance

import (
	"context"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

// subscribeCases gives each case channels of its own, since in a cluster a message can reach a node after its case has ended.
func subscribeCases() []testCase {
	return []testCase{
		{"subscribe/confirm", "Listen confirms each channel with an empty message, once that is subscribed.", checkConfirmations},
		{"subscribe/messages", "Each subscription hears the messages on its own channels, which are arbitrary bytes and no patterns.", checkMessages},
		{"subscribe/remove", "Listen applies its changes in order, and hears nothing on a channel that is removed.", checkRemovedChannel},
		{"subscribe/beside-writes", "Publish is sent from any place in a plan, beside an increment too.", checkPublishBesideWrites},
		{"subscribe/refused", "A plan that is not applied publishes nothing.", checkRefusedPlanIsSilent},
		{"subscribe/context", "Listen returns the error of its context when that ends, and the driver still works.", checkListenObeysContext},
	}
}

// listenTimeout is how long a case waits for what a correct Subscriber does at once.
const listenTimeout = 20 * time.Second

type message struct{ channel, text string }

// listener is one call of Listen, which ends with the case.
type listener struct {
	*store
	changes chan backend.ChannelChange
	heard   chan message
	cancel  context.CancelFunc
	// err is set once ended is closed.
	ended chan struct{}
	err   error
}

// listen starts a subscription, and waits until it has the channels.
func (s *store) listen(channels ...string) *listener {
	s.t.Helper()
	if s.info.Subscriber == nil {
		s.t.Skip("the driver has no Subscriber")
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	// heard has room for more than any case sends, since hear must not block.
	l := &listener{
		store: s, changes: make(chan backend.ChannelChange), heard: make(chan message, 4096), cancel: cancel, ended: make(chan struct{}),
	}
	go func() {
		defer close(l.ended)
		l.err = s.info.Subscriber.Listen(ctx, l.changes, func(channel, text string) { l.heard <- message{channel, text} })
	}()
	s.t.Cleanup(func() { _ = l.stop() })
	if len(channels) > 0 {
		l.add(channels...)
	}
	return l
}

// stop ends the context, and returns the error of Listen.
func (l *listener) stop() error {
	l.t.Helper()
	l.cancel()
	select {
	case <-l.ended:
	case <-time.After(listenTimeout):
		require.FailNow(l.t, "Listen goes on after the end of its context")
	}
	return l.err
}

func (l *listener) change(change backend.ChannelChange) {
	l.t.Helper()
	select {
	case l.changes <- change:
	case <-l.ended:
		require.FailNow(l.t, "Listen has returned", "%v", l.err)
	case <-time.After(listenTimeout):
		require.FailNow(l.t, "Listen takes no change")
	}
}

func (l *listener) add(channels ...string) {
	l.t.Helper()
	l.change(backend.ChannelChange{Channels: channels})
	var confirmations []message
	for _, channel := range channels {
		confirmations = append(confirmations, message{channel, ""})
	}
	l.hears(confirmations...)
}

// hears checks the next messages, in any order. To show that a message was not sent, a case sends another after it.
func (l *listener) hears(expected ...message) {
	l.t.Helper()
	var got []message
	for range expected {
		select {
		case m := <-l.heard:
			got = append(got, m)
		case <-l.ended:
			require.FailNow(l.t, "Listen has returned", "%v", l.err)
		case <-time.After(listenTimeout):
			require.FailNow(l.t, "a message is missing", "expected %q, and heard %q", expected, got)
		}
	}
	require.ElementsMatch(l.t, expected, got)
}

func publish(channel, text string) backend.Op { return op(backend.Publish, channel, text) }

func checkConfirmations(s *store) {
	l := s.listen(textKey)
	l.add("{a}", "{b}", "no tag")
	l.add(series()[:1000]...)
	s.expect(backend.Dump{}, "a subscription stores nothing")
}

func checkMessages(s *store) {
	odd := tag + everyByte()
	first, second := s.listen(textKey, odd, "{a}", "{b}"), s.listen(textKey, tag+"*")
	for _, m := range []message{{odd, everyByte()}, {"{a}", "one shard"}, {"{b}", "another"}} {
		s.write(publish(m.channel, m.text))
		first.hears(m)
	}
	s.write(publish(hashKey, "unheard"), publish(textKey, "both"))
	first.hears(message{textKey, "both"})
	second.hears(message{textKey, "both"})
}

func checkRemovedChannel(s *store) {
	const removed, restored = tag + "removed", tag + "restored"
	l := s.listen(removed, restored)
	l.change(backend.ChannelChange{Channels: []string{removed, restored}, Remove: true})
	l.add(restored)
	s.write(publish(removed, "unheard"))
	s.write(publish(restored, "heard"))
	l.hears(message{restored, "heard"})
}

func checkPublishBesideWrites(s *store) {
	l := s.listen(markKey)
	assert.Equal(s.t, []words{{}, {}, {}}, s.write(publish(markKey, "before"), mark(), publish(markKey, "after")))
	l.hears(message{markKey, "before"}, message{markKey, "after"})
	s.write(mark(), publish(markKey, "saved"))
	l.hears(message{markKey, "saved"})
	s.write(op(backend.Unlink, markKey), publish(markKey, "deleted"))
	l.hears(message{markKey, "deleted"})
	assert.Equal(s.t, []words{{"5"}, {}}, s.write(op(backend.IncrBy, numberKey, "5"), publish(markKey, "counted")))
	l.hears(message{markKey, "counted"})
	s.expect(backend.Dump{numberKey: text("5")})
}

func checkRefusedPlanIsSilent(s *store) {
	const channel = tag + "refusals"
	l, hint := s.listen(channel), publish(channel, "refused")
	s.need(hint)
	s.load(backend.Dump{textKey: text("no number")})
	for _, failing := range s.declared([]backend.Op{op(backend.RPush, textKey, "a"), op(backend.IncrBy, textKey, "1"), op(backend.Set, textKey)}) {
		_ = s.refuse(writing(hint, failing))
		_ = s.refuse(writing(failing, hint))
	}
	require.NotNil(s.t, s.try(backend.WritePlan{Guards: []backend.Op{op(backend.HasType, textKey, "none")}, Ops: []backend.Op{hint}}).Failed)
	s.write(publish(channel, "applied"))
	l.hears(message{channel, "applied"})
}

func checkListenObeysContext(s *store) {
	const channel = tag + "ending"
	assert.ErrorIs(s.t, s.listen().stop(), context.Canceled, "with no channel")
	ended, other := s.listen(channel), s.listen(channel)
	assert.ErrorIs(s.t, ended.stop(), context.Canceled)
	s.write(mark(), publish(channel, "later"))
	other.hears(message{channel, "later"})
	assert.Empty(s.t, ended.heard, "a subscription that has ended hears nothing")
}
