import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** mqadmin on groups, their connections and their offsets. */
public final class GroupChecks extends AdminScenario {
    private final DefaultMQPushConsumer consumer = consumer(group);
    private final BlockingQueue<MessageExt> received = Rocket.listen(consumer);

    /** Starts with a consumer that has taken two messages. */
    public GroupChecks() throws Exception {
        send("one");
        send("two");
        take(received, 2);
    }

    public void progressShowsTheBacklog() throws Exception {
        goOffline();
        send("three");
        Mqadmin.containing(awaitProgress(3, 2), "Diff Total: 1");
        Mqadmin.expect("topicList -c", topic + " " + group);
    }

    public void progressOfAllGroupsShowsThoseOnline() throws Exception {
        once(() -> Mqadmin.containing(Mqadmin.attempt("consumerProgress"), group + " 1 V"));
    }

    public void connectionsAreListedUntilTheyLeave() throws Exception {
        await("consumerConnection -g " + group, consumer.buildMQClientId() + " 127.0.0.1:", " JAVA V", topic + " *",
                "CONSUME_PASSIVELY", "CLUSTERING", "CONSUME_FROM_FIRST_OFFSET");
        await("producerConnection -g " + group + " -t " + topic, producer.buildMQClientId() + " 127.0.0.1:");
        consumer.shutdown();
        once(() -> Mqadmin.containing(Mqadmin.attempt("consumerConnection -g " + group), "CODE: 206"));
    }

    public void consumerStatusComesFromTheClient() throws Exception {
        String id = consumer.buildMQClientId();
        await("consumerStatus -g " + group, id, "Same subscription in the same group", "Rebalance OK");
        Mqadmin.expect("consumerStatus -g " + group + " -i " + id, "#Consumer Properties#",
                topic + " " + broker + " 0 2");
    }

    public void resetRewindsARunningConsumer() throws Exception {
        awaitProgress(2, 2);
        Mqadmin.expect("resetOffsetByTime -g " + group + " -t " + topic + " -s 0", broker + " 0 0");
        Check.equal(Set.of("one", "two"), take(received, 2));
    }

    public void resetMovesAnOfflineGroupToATime() throws Exception {
        long between = System.currentTimeMillis() + 5;
        Check.eventually("the clock to move", () -> System.currentTimeMillis() > between);
        send("three");
        take(received, 1);
        awaitProgress(3, 3);
        consumer.shutdown();
        Mqadmin.expect("resetOffsetByTime -g " + group + " -t " + topic + " -s " + between, broker + " 0 2");
        awaitProgress(3, 2);
        Check.equal(Set.of("three"), take(listen(), 1));
    }

    public void skippingDropsTheBacklog() throws Exception {
        goOffline();
        send("skipped");
        awaitProgress(3, 2);
        Mqadmin.expect("skipAccumulatedMessage -g " + group + " -t " + topic, broker + " 0 3");
        send("new");
        Check.equal(Set.of("new"), take(listen(), 1));
    }

    public void disabledGroupIsRefusedUntilItIsEnabled() throws Exception {
        String other = group + "-other";
        var puller = pullConsumer(other);
        MessageQueue queue = new MessageQueue(topic, broker, 0);
        Mqadmin.expect("updateSubGroup -c " + cluster + " -g " + other + " -s false", "success");
        refused(16, () -> puller.pull(queue, "*", 0, 1));
        Mqadmin.expect("updateSubGroup -c " + cluster + " -g " + other + " -s true", "success");
        Check.equal(List.of("one"), Rocket.texts(puller.pull(queue, "*", 0, 1).getMsgFoundList()));
    }

    public void deletedGroupStartsAfresh() throws Exception {
        goOffline();
        Mqadmin.expect("deleteSubGroup -c " + cluster + " -g " + group + " -r true", "success");
        Check.equal(Set.of("one", "two"), take(listen(), 2));
    }

    private void goOffline() throws Exception {
        awaitProgress(2, 2);
        consumer.shutdown();
    }
}
