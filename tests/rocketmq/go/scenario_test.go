// Package checks runs Apache's Go client against the broker that test_go.py names.
package checks

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

const timeout = 60 * time.Second

var (
	background    = context.Background()
	clients       atomic.Int32
	tool, toolErr = admin.NewAdmin(admin.WithResolver(nameServer()))
)

// scenario has a topic of one queue, a group and a producer that belong to one test.
type scenario struct {
	*testing.T
	topic, group string
	producer     rocketmq.Producer
}

func begin(t *testing.T) *scenario {
	s := &scenario{T: t, topic: os.Getenv("NAME") + t.Name(), group: os.Getenv("NAME") + t.Name() + "Group"}
	s.must(toolErr)
	s.must(tool.CreateTopic(background, admin.WithTopicCreate(s.topic), admin.WithBrokerAddrCreate(os.Getenv("BROKER")),
		admin.WithReadQueueNums(1), admin.WithWriteQueueNums(1)))
	t.Parallel()
	s.awaitRoute(s.topic)

	var err error
	s.producer, err = rocketmq.NewProducer(s.producerOptions(s.group)...)
	s.must(err)
	s.must(s.producer.Start())
	return s
}

func nameServer() primitive.NsResolver {
	return primitive.NewPassthroughResolver([]string{os.Getenv("NAME_SERVER")})
}

func instance() string {
	return fmt.Sprint("client", clients.Add(1))
}

func (s *scenario) producerOptions(group string) []producer.Option {
	return []producer.Option{producer.WithNsResolver(nameServer()), producer.WithGroupName(group),
		producer.WithInstanceName(instance()), producer.WithSendMsgTimeout(20 * time.Second)}
}

func (s *scenario) awaitRoute(topic string) {
	s.eventually(func() error {
		_, err := tool.FetchPublishMessageQueues(background, topic)
		return err
	})
}

func (s *scenario) message(text string) *primitive.Message {
	return primitive.NewMessage(s.topic, []byte(text))
}

func (s *scenario) send(messages ...*primitive.Message) *primitive.SendResult {
	s.Helper()
	result, err := s.producer.SendSync(background, messages...)
	s.must(err)
	s.equal(primitive.SendOK, result.Status)
	return result
}

// delivery is one call of a listener. It copies the count, which an orderly consumer raises in place.
type delivery struct {
	*primitive.MessageExt
	attempt string
}

// subscription says what a consumer takes. It fails on the text "bad".
type subscription struct {
	topic, group string
	selector     consumer.MessageSelector
	orderly      bool
}

func (s *scenario) listen(wanted subscription) <-chan delivery {
	if wanted.topic == "" {
		wanted.topic, wanted.group = s.topic, s.group
	}
	received := make(chan delivery, 100)
	// A consumer of a topic that does not exist yet fails to start.
	s.awaitRoute(wanted.topic)
	s.start(wanted, received)
	return received
}

func (s *scenario) start(wanted subscription, received chan<- delivery) rocketmq.PushConsumer {
	push, err := rocketmq.NewPushConsumer(consumer.WithNsResolver(nameServer()), consumer.WithGroupName(wanted.group),
		consumer.WithInstance(instance()), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
		consumer.WithConsumerOrder(wanted.orderly), consumer.WithMaxReconsumeTimes(2),
		consumer.WithSuspendCurrentQueueTimeMillis(50*time.Millisecond))
	s.must(err)
	s.must(push.Subscribe(wanted.topic, wanted.selector,
		func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			message := messages[0]
			received <- delivery{message, fmt.Sprint(string(message.Body), " ", message.ReconsumeTimes)}
			switch {
			case string(message.Body) != "bad" || wanted.topic != s.topic:
				return consumer.ConsumeSuccess, nil
			case wanted.orderly:
				return consumer.SuspendCurrentQueueAMoment, nil
			default:
				return consumer.ConsumeRetryLater, nil
			}
		}))
	s.must(push.Start())
	return push
}

func (s *scenario) next(received <-chan delivery) delivery {
	s.Helper()
	select {
	case message := <-received:
		return message
	case <-time.After(timeout):
		s.Fatal("timed out waiting for a message")
		return delivery{}
	}
}

// expect takes deliveries, each given as its text and its reconsumeTimes.
func (s *scenario) expect(received <-chan delivery, attempts ...string) {
	s.Helper()
	for _, attempt := range attempts {
		s.equal(attempt, s.next(received).attempt)
	}
}

func (s *scenario) eventually(action func() error) {
	s.Helper()
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if action() == nil {
			return
		}
	}
	s.must(action())
}

func (s *scenario) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scenario) equal(expected, actual any) {
	s.Helper()
	if !reflect.DeepEqual(expected, actual) {
		s.Fatalf("expected %.200v but got %.200v", fmt.Sprint(expected), fmt.Sprint(actual))
	}
}
