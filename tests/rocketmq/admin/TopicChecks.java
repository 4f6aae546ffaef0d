import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageQueue;

/** mqadmin on clusters and topics. */
public final class TopicChecks extends AdminScenario {
    private static final String ADDRESS = System.getProperty("broker");

    public TopicChecks() throws Exception {}

    public void clusterListShowsTheBroker() throws Exception {
        Mqadmin.expect("clusterList", cluster + " " + broker + " 0 " + ADDRESS + " V");
    }

    public void brokerStatusShowsVersionAndCounters() throws Exception {
        Mqadmin.expect("brokerStatus -b " + ADDRESS, "brokerVersionDesc : V", "putTps : ", "msgPutTotalTodayNow : ");
    }

    public void topicIsListedWithItsRouteAndOffsets() throws Exception {
        send("one");
        send("two");
        Mqadmin.expect("topicList", topic + "\n");
        awaitRoute(2, 2, 6);
        await("topicStatus -t " + topic, broker + " 0 0 2 20", broker + " 1 0 0 ");
    }

    public void queueCountsAreRaisedAndLoweredWithoutLosingMessages() throws Exception {
        updateTopic("-r 6 -w 6");
        awaitRoute(6, 6, 6);
        MessageQueue last = new MessageQueue(topic, broker, 5);
        producer.send(message("kept"), last);

        updateTopic("-r 6 -w 3");
        awaitRoute(6, 3, 6);
        Check.equal(3, Rocket.queues(producer, topic).size());
        Check.equal(List.of("kept"), Rocket.texts(Rocket.poll(Rocket.pullConsumer(group, List.of(last)), 1)));

        updateTopic("-r 3 -w 3");
        awaitRoute(3, 3, 6);
        updateTopic("-r 6 -w 6");
        awaitRoute(6, 6, 6);
        Check.equal(1L, producer.send(message("next"), last).getQueueOffset());
    }

    public void readOnlyTopicOffersProducersNoQueues() throws Exception {
        send("kept");
        updateTopic("-r 2 -w 2 -p 4");
        awaitRoute(2, 2, 4);
        Check.eachFails(Map.of("send", () -> start(new DefaultMQProducer(group)).send(message("refused"),
                (queues, message, argument) -> queues.get(0), null)), MQClientException.class, MQBrokerException.class);
        Check.equal(Set.of("kept"), take(listen(), 1));
    }

    public void writeOnlyTopicRefusesPulls() throws Exception {
        updateTopic("-r 2 -w 2 -p 2");
        awaitRoute(2, 2, 2);
        MessageQueue queue = send("hidden").getMessageQueue();
        var consumer = pullConsumer(group);
        refused(16, () -> consumer.pull(queue, "*", 0, 1));
    }

    public void deletedTopicIsGoneWithItsMessages() throws Exception {
        send("old");
        await("topicStatus -t " + topic, broker + " 0 0 1 ");
        Mqadmin.expect("deleteTopic -c " + cluster + " -t " + topic, "from NameServer success");
        Mqadmin.containing(Mqadmin.attempt("topicRoute -t " + topic), "CODE: 17");
        Check.that(!Mqadmin.run("topicList").contains(topic), "the topic is still listed");

        updateTopic("-r 2 -w 2");
        once(() -> send("new"));
        Check.equal(List.of("new"), Rocket.texts(read(topic, 1)));
    }

    private void awaitRoute(int read, int write, int perm) throws Exception {
        await("topicRoute -t " + topic, "\"readQueueNums\":" + read, "\"writeQueueNums\":" + write, "\"perm\":" + perm);
    }
}
