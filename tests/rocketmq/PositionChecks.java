import java.text.SimpleDateFormat;
import java.util.Date;
import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageQueue;

/**
 * Where a consumer starts. A client applies its ConsumeFromWhere only if it finds no offset, and the
 * broker gives a new group offset 0 while that is still there. Broadcasting members never ask.
 */
public final class PositionChecks extends Scenario {
    private final MessageQueue queue;

    public PositionChecks() throws Exception {
        queue = createTopic(1).get(0);
        send("old");
    }

    public void newGroupReadsAYoungTopicFromItsStartWhateverItAsksFor() throws Exception {
        awaitNextSecond();
        for (String where : List.of("FIRST_OFFSET", "LAST_OFFSET", "TIMESTAMP")) {
            Check.equal(Set.of("old"), take(Rocket.listen(from(where, group + where)), 1));
        }
    }

    public void broadcastingFromTheFirstOffsetReadsOldMessages() throws Exception {
        Check.equal(Set.of("old"), take(Rocket.listen(Rocket.broadcasting(from("FIRST_OFFSET", group))), 1));
    }

    public void broadcastingFromTheLastOffsetSkipsOldMessages() throws Exception {
        Check.equal(List.of("old"), Rocket.texts(read(topic, 1)));
        var received = Rocket.listen(Rocket.broadcasting(from("LAST_OFFSET", group)));
        Check.eventually("the consumer to find the end", () -> {
            send("new");
            return !received.isEmpty();
        });
        Check.equal(Set.of("new"), take(received, 1));
    }

    public void broadcastingFromATimestampStartsThere() throws Exception {
        awaitNextSecond();
        DefaultMQPushConsumer consumer = Rocket.broadcasting(from("TIMESTAMP", group));
        send("newer");
        send("newest");
        read(topic, 3);
        Check.equal(Set.of("newer", "newest"), take(Rocket.listen(consumer), 2));
    }

    @SuppressWarnings("deprecation") // Its replacement is missing from 4.9.
    public void groupResumesAtItsCommitWhateverItAsksFor() throws Exception {
        DefaultLitePullConsumer first = Rocket.pullConsumer(group, List.of(queue));
        Rocket.poll(first, 1);
        first.commitSync();
        first.shutdown();
        DefaultLitePullConsumer observer = Rocket.pullConsumer(group, List.of(queue));
        Check.eventually("the commit", () -> observer.committed(queue) == 1);
        observer.shutdown();
        send("new");
        Check.equal(Set.of("new"), take(Rocket.listen(from("FIRST_OFFSET", group)), 1));
    }

    public void offsetsAreFoundByTimeAndSought() throws Exception {
        long stored = read(topic, 1).get(0).getStoreTimestamp();
        Check.eventually("the clock to move", () -> System.currentTimeMillis() > stored + 10);
        send("newer");
        send("newest");

        DefaultLitePullConsumer consumer = Rocket.pullConsumer(group, List.of(queue));
        Check.equal(List.of("old", "newer", "newest"), Rocket.texts(Rocket.poll(consumer, 3)));
        Check.equal(0L, consumer.offsetForTimestamp(queue, stored - 1000));
        Check.equal(0L, consumer.offsetForTimestamp(queue, stored));
        Check.equal(1L, consumer.offsetForTimestamp(queue, stored + 5));
        consumer.seek(queue, 1);
        Check.equal(List.of("newer", "newest"), Rocket.texts(Rocket.poll(consumer, 2)));
    }

    /** A consumer with one thread, whose timestamp is the present second. */
    private DefaultMQPushConsumer from(String where, String consumerGroup) throws MQClientException {
        DefaultMQPushConsumer consumer = consumer(consumerGroup);
        consumer.setConsumeFromWhere(ConsumeFromWhere.valueOf("CONSUME_FROM_" + where));
        consumer.setConsumeTimestamp(new SimpleDateFormat("yyyyMMddHHmmss").format(new Date()));
        consumer.setConsumeThreadMin(1);
        return consumer;
    }

    private static void awaitNextSecond() throws Exception {
        long second = System.currentTimeMillis() / 1000;
        Check.eventually("the next second", () -> System.currentTimeMillis() / 1000 > second);
    }
}
