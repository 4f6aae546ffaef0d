import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.BlockingQueue;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Tag and SQL92 filters. */
public final class FilterChecks extends Scenario {
    private static final Map<String, String> MATCHES = Map.ofEntries(
            Map.entry("colour = 'red'", "apple"),
            Map.entry("colour = '紫'", "plum"),
            Map.entry("colour <> 'red'", "lime plum"),
            Map.entry("colour IN ('red', 'green')", "apple lime"),
            Map.entry("colour NOT IN ('red', 'green')", "plum"),
            Map.entry("colour IS NULL", "stone"),
            Map.entry("colour is not null and weight > 9", "apple lime"),
            Map.entry("NOT (colour = 'red')", "lime plum"),
            Map.entry("weight = 9", "plum"),
            Map.entry("weight BETWEEN 9 AND 60", "lime plum"),
            Map.entry("weight NOT BETWEEN 9 AND 60", "apple"),
            Map.entry("price <= 0.5", "lime"),
            Map.entry("ripe = TRUE", "apple"),
            Map.entry("TAGS = 'citrus' OR weight >= 150", "apple lime"),
            Map.entry("colour CONTAINS 'ee'", "lime"),
            Map.entry("colour STARTSWITH 're'", "apple"),
            Map.entry("colour NOT ENDSWITH 'n'", "apple plum"),
            Map.entry("absent = 'x'", ""));

    private final MessageQueue queue;

    public FilterChecks() throws Exception {
        queue = createTopic(1).get(0);
    }

    public void tagFilterPassesOnlyItsTags() throws Exception {
        // The long run of misses fills whole pulls that match nothing.
        for (String tag : ("red " + "blue ".repeat(100) + "green").split(" ")) {
            send(tag, "TAGS", tag);
        }
        Check.equal(Set.of("red", "green"), take(listen(MessageSelector.byTag("red || green")), 2));
    }

    public void sqlFilterPassesOldAndNewMatches() throws Exception {
        for (String number : Check.numbers(0, 100)) {
            send(number, "number", number);
        }
        var received = listen(MessageSelector.bySql("number < 1 OR number > 98"));
        Check.equal(Set.of("0", "99"), take(received, 2));
        send("50", "number", "50");
        send("100", "number", "100");
        Check.equal(Set.of("100"), take(received, 1));
    }

    public void sqlOperatorsCompareTextAsTheLiteralsType() throws Exception {
        send("apple", "colour", "red", "weight", "150", "price", "1.25", "ripe", "true");
        send("lime", "colour", "green", "weight", "60", "price", "0.5", "ripe", "false", "TAGS", "citrus");
        send("plum", "colour", "紫", "weight", "9");
        send("stone", "weight", "heavy");
        read(topic, 4);
        var consumer = pullConsumer(group);
        // The client tries SQL92 only after a heartbeat has told it the broker's version.
        once(() -> consumer.pull(queue, MessageSelector.bySql("colour = 'red'"), 0, 32));
        Map<String, String> wrong = new TreeMap<>();
        for (String filter : MATCHES.keySet()) {
            PullResult result = consumer.pull(queue, MessageSelector.bySql(filter), 0, 32);
            Check.equal(4L, result.getNextBeginOffset());
            List<MessageExt> found = result.getMsgFoundList();
            String texts = found == null ? "" : String.join(" ", Rocket.texts(found));
            if (!texts.equals(MATCHES.get(filter))) {
                wrong.put(filter, texts);
            }
        }
        Check.equal(Map.of(), wrong);
    }

    public void badSqlFilterStopsTheConsumerFromStarting() throws Exception {
        refused(23, () -> listen(MessageSelector.bySql("colour = = 'red'")));
    }

    private BlockingQueue<MessageExt> listen(MessageSelector filter) throws MQClientException {
        DefaultMQPushConsumer consumer = consumer(group);
        consumer.subscribe(topic, filter);
        consumer.setConsumeThreadMin(1);
        return Rocket.listen(consumer);
    }
}
