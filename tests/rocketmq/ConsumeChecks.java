import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Groups, filters and offsets. */
public final class ConsumeChecks {
    private final DefaultMQProducer producer;

    public ConsumeChecks() throws MQClientException {
        producer = Rocket.producer();
    }

    public void everyGroupGetsOldAndNewMessages() throws Exception {
        send(0, 20);
        var groups = List.of(listen(Check.NAME + "-a", "*"), listen(Check.NAME + "-b", "*"));
        for (var received : groups) {
            Check.equal(Set.copyOf(Check.numbers(0, 20)), take(received, 20));
        }
        send(20, 40);
        for (var received : groups) {
            Check.equal(Set.copyOf(Check.numbers(20, 40)), take(received, 20));
        }
    }

    public void tagFilterPassesOnlyItsTags() throws Exception {
        // The long run of misses fills whole pulls that match nothing.
        for (String tag : ("red " + "blue ".repeat(100) + "green").split(" ")) {
            Message message = Rocket.message(tag);
            message.setTags(tag);
            Rocket.send(producer, 0, message);
        }
        Rocket.queues(producer);
        Check.equal(Set.of("red", "green"), take(listen(Check.NAME, "red || green"), 2));
    }

    public void membersShareTheQueuesAndInheritThem() throws Exception {
        send(0, 1);
        var stayer = listen(Check.NAME, "*");
        DefaultMQPushConsumer leaving = Rocket.pushConsumer(Check.NAME);
        leaving.subscribe(Rocket.TOPIC, "*");
        var leaver = Rocket.listen(leaving);
        Check.eventually("an even split", () -> share(stayer, leaver).equals(List.of(2L, 2L)));
        leaving.shutdown();
        Check.equal(List.of(4L, 0L), share(stayer, leaver));
    }

    public void litePullConsumerSubscribes() throws Exception {
        send(0, 20);
        DefaultLitePullConsumer consumer = Rocket.configure(new DefaultLitePullConsumer(Check.NAME));
        consumer.subscribe(Rocket.TOPIC, "*");
        consumer.start();
        Check.equal(Set.copyOf(Check.numbers(0, 20)), Set.copyOf(Rocket.texts(Rocket.poll(consumer, 20))));
    }

    public void offsetsAreFoundByTime() throws Exception {
        MessageQueue queue = Rocket.send(producer, 0, Rocket.message("before")).getMessageQueue();
        long stored = Rocket.read(producer, 1).get(0).getStoreTimestamp();
        Check.eventually("the clock to move", () -> System.currentTimeMillis() > stored + 10);
        Rocket.send(producer, 0, Rocket.message("after"));
        Rocket.send(producer, 0, Rocket.message("last"));

        Check.equal(List.of("before", "after", "last"), Rocket.texts(Rocket.read(producer, 3)));
        DefaultLitePullConsumer consumer = Rocket.pullConsumer(List.of(queue));
        Check.equal(0L, consumer.offsetForTimestamp(queue, stored - 1000));
        Check.equal(0L, consumer.offsetForTimestamp(queue, stored));
        Check.equal(1L, consumer.offsetForTimestamp(queue, stored + 5));
    }

    private void send(int from, int to) throws Exception {
        for (String text : Check.numbers(from, to)) {
            producer.send(Rocket.message(text));
        }
        Rocket.queues(producer);
    }

    /** Sends one message to each queue, and returns how many of them each member got. */
    private List<Long> share(BlockingQueue<MessageExt> first, BlockingQueue<MessageExt> second) throws Exception {
        String round = UUID.randomUUID().toString();
        for (int queue = 0; queue < Rocket.QUEUES; queue++) {
            Rocket.send(producer, queue, Rocket.message(round));
        }
        Check.eventually("one from each queue", () -> count(first, round) + count(second, round) >= Rocket.QUEUES);
        return List.of(count(first, round), count(second, round));
    }

    private static long count(BlockingQueue<MessageExt> received, String text) {
        return received.stream().map(Rocket::text).filter(text::equals).count();
    }

    private static BlockingQueue<MessageExt> listen(String group, String tags) throws MQClientException {
        DefaultMQPushConsumer consumer = Rocket.pushConsumer(group);
        consumer.subscribe(Rocket.TOPIC, tags);
        return Rocket.listen(consumer);
    }

    private static Set<String> take(BlockingQueue<MessageExt> received, int count) throws InterruptedException {
        Set<String> texts = new HashSet<>();
        for (int i = 0; i < count; i++) {
            texts.add(Rocket.text(Check.next(received)));
        }
        return texts;
    }
}
