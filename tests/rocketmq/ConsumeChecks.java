import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;

/** Groups, and how their members share the queues. */
public final class ConsumeChecks extends Scenario {
    public void everyGroupGetsOldAndNewMessages() throws Exception {
        createTopic(4);
        sendNumbers(0, 20);
        var groups = List.of(listen(), Rocket.listen(consumer(group + "-other")));
        for (var received : groups) {
            Check.equal(Set.copyOf(Check.numbers(0, 20)), take(received, 20));
        }
        sendNumbers(20, 40);
        for (var received : groups) {
            Check.equal(Set.copyOf(Check.numbers(20, 40)), take(received, 20));
        }
    }

    public void membersShareTheQueuesAndInheritThem() throws Exception {
        createTopic(4);
        DefaultMQPushConsumer leaver = consumer(group);
        var members = List.of(listen(), Rocket.listen(leaver));
        awaitShares(members, 2L, 2L);
        leaver.shutdown();
        awaitShares(members, 4L, 0L);
    }

    public void membersShareQueuesThatAreAdded() throws Exception {
        createTopic(2);
        var members = List.of(listen(), listen());
        awaitShares(members, 1L, 1L);
        createTopic(6);
        awaitShares(members, 3L, 3L);
    }

    public void everyBroadcastingMemberGetsEveryMessage() throws Exception {
        createTopic(4);
        var members = List.of(Rocket.listen(Rocket.broadcasting(consumer(group))),
                Rocket.listen(Rocket.broadcasting(consumer(group))));
        sendNumbers(0, 20);
        for (var received : members) {
            Check.equal(Set.copyOf(Check.numbers(0, 20)), take(received, 20));
        }
    }

    public void litePullConsumerSubscribes() throws Exception {
        createTopic(4);
        sendNumbers(0, 20);
        DefaultLitePullConsumer consumer = Rocket.configure(new DefaultLitePullConsumer(group));
        consumer.subscribe(topic, "*");
        consumer.start();
        Check.equal(Set.copyOf(Check.numbers(0, 20)), Set.copyOf(Rocket.texts(Rocket.poll(consumer, 20))));
    }

    private void sendNumbers(int from, int to) throws Exception {
        for (String text : Check.numbers(from, to)) {
            producer.send(message(text));
        }
    }
}
