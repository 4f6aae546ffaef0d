import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** A topic is shared by all three protocols. */
public final class TopicChecks extends Clients {
    public void amqpToAmqp() throws Exception {
        cross(amqp, amqp, TEXT);
    }

    public void amqpToJms() throws Exception {
        cross(amqp, jms, TEXT);
    }

    public void amqpToRocket() throws Exception {
        cross(amqp, rocket, TEXT);
    }

    public void jmsToAmqp() throws Exception {
        cross(jms, amqp, TEXT);
    }

    public void jmsToJms() throws Exception {
        // The client writes a property's emoji in one encoding and reads it in another, whatever the broker.
        cross(jms, jms, "订单 café");
    }

    public void jmsToRocket() throws Exception {
        cross(jms, rocket, TEXT);
    }

    public void rocketToAmqp() throws Exception {
        cross(rocket, amqp, TEXT);
    }

    public void rocketToJms() throws Exception {
        cross(rocket, jms, TEXT);
    }

    public void rocketToRocket() throws Exception {
        cross(rocket, rocket, TEXT);
    }

    public void policyBindsAStreamToADottedKey() throws Exception {
        rocket.create("Orders", 1);
        var subscribers = List.of(amqp.notes("orders.*"), jms.notes("orders.>"), rocket.notes("Orders"));
        amqp.publish("Orders", "to the stream's name, which is no longer its key", Map.of());
        amqp.publish("orders.created", "amqp", Map.of());
        jms.publish("orders.created", "jms", Map.of());
        rocket.publish("Orders", "rocket", Map.of());
        for (var subscriber : subscribers) {
            for (String text : List.of("amqp", "jms", "rocket")) {
                Check.equal(text, subscriber.call().text());
            }
        }
    }

    public void keyThatJmsCannotNameDoesNotBreakASubscriber() throws Exception {
        var next = jms.consume(JmsParty.topic(">"), "word = '" + name + "'");
        for (String key : List.of("", " ", "sale?100%", name)) {
            amqp.publish(key, key, Map.of("word", name));
            Check.equal(key, JmsParty.text(next.call()));
        }
    }

    public void delayedRocketMessageCrossesWhenDue() throws Exception {
        var subscribers = subscribeAll();
        var message = RocketParty.message(name, TEXT, Map.of());
        message.setDelayTimeLevel(1);
        long sentMs = System.currentTimeMillis();
        rocket.send(message);
        for (var subscriber : subscribers) {
            Check.equal(TEXT, subscriber.call().text());
            Check.that(System.currentTimeMillis() - sentMs >= 1000, "it came early");
        }
        nextIsEnd(subscribers);
    }

    public void scheduledJmsMessageCrossesWhenDue() throws Exception {
        var subscribers = subscribeAll();
        long sentMs = System.currentTimeMillis();
        jms.publish(name, TEXT, Map.of("AMQ_SCHEDULED_DELAY", 500L));
        for (var subscriber : subscribers) {
            Check.equal(TEXT, subscriber.call().text());
            Check.that(System.currentTimeMillis() - sentMs >= 500, "it came early");
        }
        nextIsEnd(subscribers);
    }

    public void rocketTransactionCrossesOnlyOnCommit() throws Exception {
        var subscribers = subscribeAll();
        TransactionMQProducer producer = new TransactionMQProducer(name);
        producer.setTransactionListener(new TransactionListener() {
            @Override
            public LocalTransactionState executeLocalTransaction(Message message, Object outcome) {
                try {
                    rocket.publish(name, "meanwhile", Map.of());
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
                return (LocalTransactionState) outcome;
            }

            @Override
            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                return LocalTransactionState.UNKNOW;
            }
        });
        RocketParty.start(producer);
        for (var outcome : List.of(LocalTransactionState.ROLLBACK_MESSAGE, LocalTransactionState.COMMIT_MESSAGE)) {
            producer.sendMessageInTransaction(RocketParty.message(name, outcome.name(), Map.of()), outcome);
        }
        for (var subscriber : subscribers) {
            for (String text : List.of("meanwhile", "meanwhile", "COMMIT_MESSAGE")) {
                Check.equal(text, subscriber.call().text());
            }
        }
        nextIsEnd(subscribers);
    }

    public void rocketBatchCrossesAsItsMessages() throws Exception {
        var subscribers = subscribeAll();
        List<String> texts = Check.numbers(0, 5);
        rocket.producer().send(texts.stream().map(text -> RocketParty.message(name, text, Map.of())).toList());
        for (var subscriber : subscribers) {
            for (String text : texts) {
                Check.equal(text, subscriber.call().text());
            }
        }
    }

    public void rocketRetryOfAnAmqpMessageReachesNoOtherSubscriber() throws Exception {
        var subscribers = subscribeAll();
        BlockingQueue<MessageExt> retried = new LinkedBlockingQueue<>();
        DefaultMQPushConsumer consumer = RocketParty.configure(new DefaultMQPushConsumer(name));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(name, "failing");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            if (messages.get(0).getReconsumeTimes() == 0) {
                context.setDelayLevelWhenNextConsume(1);
                return ConsumeConcurrentlyStatus.RECONSUME_LATER;
            }
            retried.addAll(messages);
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        amqp.publish(name, TEXT, Map.of("TAGS", "failing"));
        MessageExt retry = Check.next(retried);
        Check.equal(List.of(TEXT, name), List.of(RocketParty.text(retry), retry.getTopic()));
        for (var subscriber : subscribers) {
            Check.equal(TEXT, subscriber.call().text());
        }
        nextIsEnd(subscribers);
    }

    private void cross(Party sender, Party receiver, String word) throws Exception {
        if (sender == rocket || receiver == rocket) {
            rocket.create(name, 1);
        }
        var next = receiver.notes(name);
        sender.publish(name, TEXT, Map.of("word", word));
        sender.publish(name, END, Map.of());
        Check.equal(new Party.Note(TEXT, word), next.call());
        Check.equal(new Party.Note(END, null), next.call());
    }

    private List<Callable<Party.Note>> subscribeAll() throws Exception {
        rocket.create(name, 1);
        return List.of(amqp.notes(name), jms.notes(name), rocket.notes(name));
    }

    private void nextIsEnd(List<Callable<Party.Note>> subscribers) throws Exception {
        rocket.publish(name, END, Map.of());
        for (var subscriber : subscribers) {
            Check.equal(END, subscriber.call().text());
        }
    }
}
