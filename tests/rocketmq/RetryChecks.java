import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;

/** Retry topics and dead letters. The delay levels are those of test_client.py. */
public final class RetryChecks extends Scenario {
    private static final int BROKER_CHOOSES = 0;

    private final SendResult sent;
    private final BlockingQueue<Attempt> attempts = new LinkedBlockingQueue<>();

    /** One call of a listener. It copies the count, which an orderly consumer raises in place. */
    private record Attempt(MessageExt message, int reconsumeTimes, long timeMs) {
        Attempt(MessageExt message) {
            this(message, message.getReconsumeTimes(), System.currentTimeMillis());
        }
    }

    public RetryChecks() throws Exception {
        createTopic(1);
        sent = send("bad", "TAGS", "tag", "KEYS", "key", "colour", "红");
    }

    public void failuresComeBackEverLaterAndEndAsADeadLetter() throws Exception {
        failConcurrently(2, BROKER_CHOOSES);
        List<Attempt> tries = List.of(Check.next(attempts), Check.next(attempts), Check.next(attempts));
        Check.equal(List.of(0, 1, 2), tries.stream().map(Attempt::reconsumeTimes).toList());
        checkPause(tries.get(0), tries.get(1), 1000);
        checkPause(tries.get(1), tries.get(2), 2000);
        for (Attempt retry : tries.subList(1, 3)) {
            Check.equal(topic, retry.message().getTopic());
            checkCopy(retry.message(), sent.getOffsetMsgId());
            Check.equal(sent.getMsgId(), retry.message().getMsgId());
        }

        MessageExt dead = deadLetter();
        checkCopy(dead, sent.getOffsetMsgId());
        Check.equal(List.of(sent.getMsgId(), 3), List.of(dead.getMsgId(), dead.getReconsumeTimes()));
        Check.equal(0, attempts.size());
    }

    public void listenerChoosesTheDelayLevel() throws Exception {
        failConcurrently(1, 2);
        checkPause(Check.next(attempts), Check.next(attempts), 3000);
    }

    public void negativeDelayLevelMakesADeadLetterAtOnce() throws Exception {
        failConcurrently(16, -1);
        MessageExt dead = deadLetter();
        checkCopy(dead, sent.getOffsetMsgId());
        Check.equal(List.of(1, 1), List.of(dead.getReconsumeTimes(), attempts.size()));
    }

    public void otherGroupsSeeNoRetries() throws Exception {
        var bystander = Rocket.listen(consumer(group + "-other"));
        failConcurrently(1, BROKER_CHOOSES);
        deadLetter();
        send("last");
        Check.equal(Set.of("bad", "last"), take(bystander, 2));
    }

    public void orderlyFailureBlocksItsQueueUntilItIsADeadLetter() throws Exception {
        send("next");
        DefaultMQPushConsumer consumer = consumer(group);
        consumer.setMaxReconsumeTimes(2);
        consumer.setSuspendCurrentQueueTimeMillis(50);
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            attempts.add(new Attempt(messages.get(0)));
            return Rocket.text(messages.get(0)).equals("bad")
                    ? ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT : ConsumeOrderlyStatus.SUCCESS;
        });
        consumer.start();
        for (String expected : List.of("bad 0", "bad 1", "bad 2", "next 0")) {
            Attempt attempt = Check.next(attempts);
            Check.equal(expected, Rocket.text(attempt.message()) + " " + attempt.reconsumeTimes());
        }
        // Here the client makes the copy, and names the original by its unique key.
        checkCopy(deadLetter(), sent.getMsgId());
        Check.equal(0, attempts.size());
    }

    private void failConcurrently(int retries, int delayLevel) throws MQClientException {
        DefaultMQPushConsumer consumer = consumer(group);
        consumer.setMaxReconsumeTimes(retries);
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            attempts.add(new Attempt(messages.get(0)));
            context.setDelayLevelWhenNextConsume(delayLevel);
            return ConsumeConcurrentlyStatus.RECONSUME_LATER;
        });
        consumer.start();
    }

    private MessageExt deadLetter() throws Exception {
        MessageExt dead = read("%DLQ%" + group, 1).get(0);
        Check.equal("%DLQ%" + group, dead.getTopic());
        return dead;
    }

    private void checkCopy(MessageExt copy, String origin) {
        Check.equal(List.of("bad", "tag", "key", "红", topic, origin), Arrays.asList(Rocket.text(copy), copy.getTags(),
                copy.getKeys(), copy.getProperty("colour"), copy.getProperty("RETRY_TOPIC"),
                copy.getProperty("ORIGIN_MESSAGE_ID")));
    }

    private static void checkPause(Attempt earlier, Attempt later, long leastMs) {
        long pause = later.timeMs() - earlier.timeMs();
        Check.that(pause >= leastMs - 10, "retried after only " + pause + " ms");
    }
}
