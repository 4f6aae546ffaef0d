package checks

import (
	"context"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

func TestMessageArrivesWithItsIdsAndProperties(t *testing.T) {
	s := begin(t)
	message := s.message("消息").WithTag("tag").WithKeys([]string{"key"})
	message.WithProperty("colour", "红")
	sent := s.send(message)
	got := s.next(s.listen(subscription{}))
	s.equal([]string{"消息", s.topic, "tag", "红", sent.MsgID, sent.OffsetMsgID},
		[]string{string(got.Body), got.Topic, got.GetTags(), got.GetProperty("colour"), got.MsgId, got.OffsetMsgId})
}

func TestEveryWayOfSendingArrivesInOrder(t *testing.T) {
	s := begin(t)
	large := strings.Repeat("compressed", 1000)
	s.send(s.message("a"), s.message("b"))
	s.send(s.message(large))
	outcome := make(chan error)
	s.must(s.producer.SendAsync(background, func(_ context.Context, _ *primitive.SendResult, err error) {
		outcome <- err
	}, s.message("asynchronous")))
	s.must(<-outcome)
	s.must(s.producer.SendOneWay(background, s.message("one-way")))
	s.expect(s.listen(subscription{orderly: true}), "a 0", "b 0", large+" 0", "asynchronous 0", "one-way 0")
}

func TestFirstSendCreatesTheTopic(t *testing.T) {
	s := begin(t)
	s.topic += "New"
	s.send(s.message("first"))
	s.expect(s.listen(subscription{}), "first 0")
}

func TestTagFilter(t *testing.T) {
	filter(begin(t), consumer.MessageSelector{Type: consumer.TAG, Expression: "red || green"})
}

func TestSqlFilter(t *testing.T) {
	filter(begin(t), consumer.MessageSelector{Type: consumer.SQL92, Expression: "colour IN ('red', 'green')"})
}

func filter(s *scenario, selector consumer.MessageSelector) {
	for _, colour := range []string{"red", "blue", "green"} {
		message := s.message(colour).WithTag(colour)
		message.WithProperty("colour", colour)
		s.send(message)
	}
	s.expect(s.listen(subscription{selector: selector, orderly: true}), "red 0", "green 0")
}

func TestDelayedMessageIsOvertaken(t *testing.T) {
	s := begin(t)
	s.send(s.message("later").WithDelayTimeLevel(2))
	s.send(s.message("now"))
	s.expect(s.listen(subscription{orderly: true}), "now 0", "later 0")
}

func TestFailuresAreRetriedAndEndAsADeadLetter(t *testing.T) {
	s := begin(t)
	// RocketMQ makes the retry topic for the first member, which would see it only after 30 s.
	forerunner := s.start(subscription{topic: s.topic, group: s.group}, nil)
	s.awaitRoute("%RETRY%" + s.group)
	s.must(forerunner.Shutdown())

	received := s.listen(subscription{})
	s.send(s.message("bad"))
	s.expect(received, "bad 0", "bad 1")
	last := s.next(received)
	s.equal([]string{"bad 2", s.topic}, []string{last.attempt, last.Topic})
	expectDeadLetter(s)
}

func TestOrderlyFailureBlocksItsQueueUntilItIsADeadLetter(t *testing.T) {
	s := begin(t)
	s.send(s.message("bad"), s.message("next"))
	// Go tries once more than Java does.
	s.expect(s.listen(subscription{orderly: true}), "bad 0", "bad 1", "bad 2", "bad 3", "next 0")
	expectDeadLetter(s)
}

func expectDeadLetter(s *scenario) {
	dead := s.next(s.listen(subscription{topic: "%DLQ%" + s.group, group: s.group + "Reader"}))
	s.equal([]string{"bad", s.topic}, []string{string(dead.Body), dead.GetProperty("RETRY_TOPIC")})
}

// decider ends a transaction as its text says, and commits an undecided one when asked.
type decider struct{}

func (decider) ExecuteLocalTransaction(message *primitive.Message) primitive.LocalTransactionState {
	return map[string]primitive.LocalTransactionState{
		"rolled back": primitive.RollbackMessageState,
		"committed":   primitive.CommitMessageState,
		"undecided":   primitive.UnknowState,
	}[string(message.Body)]
}

func (decider) CheckLocalTransaction(message *primitive.MessageExt) primitive.LocalTransactionState {
	if string(message.Body) != "undecided" {
		return primitive.UnknowState
	}
	return primitive.CommitMessageState
}

func TestTransactionsCommitRollBackAndAreChecked(t *testing.T) {
	s := begin(t)
	sender, err := rocketmq.NewTransactionProducer(decider{}, s.producerOptions(s.group+"Deciders")...)
	s.must(err)
	s.must(sender.Start())
	for _, text := range []string{"rolled back", "committed", "undecided"} {
		_, err := sender.SendMessageInTransaction(background, s.message(text))
		s.must(err)
	}
	s.expect(s.listen(subscription{orderly: true}), "committed 0", "undecided 0")
}
