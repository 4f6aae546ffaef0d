import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;

/** Finding messages by key and id, and the traces that are found that way. */
@SuppressWarnings("deprecation") // The replacement is mqadmin's library.
public final class LookupChecks extends Scenario {
    public LookupChecks() throws Exception {
        createTopic(2);
    }

    public void eachKeyFindsItsMessagesInEveryQueue() throws Exception {
        send("first", "KEYS", "shared 订单");
        send("unrelated", "KEYS", "share");
        Rocket.send(producer, 1, message("second", "KEYS", "shared"));
        once(() -> expect(List.of("first", "second"), "shared", 0, Long.MAX_VALUE));
        expect(List.of("first"), "订单", 0, Long.MAX_VALUE);
    }

    public void lookupKeepsToItsTimeRange() throws Exception {
        send("found", "KEYS", "key");
        long now = System.currentTimeMillis();
        once(() -> expect(List.of("found"), "key", now - 600_000, now + 600_000));
        Check.eachFails(Map.of(
                "earlier", () -> producer.queryMessage(topic, "key", 32, 0, now - 600_000),
                "later", () -> producer.queryMessage(topic, "key", 32, now + 600_000, Long.MAX_VALUE),
                "other key", () -> producer.queryMessage(topic, "other", 32, 0, Long.MAX_VALUE)),
                MQClientException.class);
    }

    public void uniqueKeyAndOffsetIdEachFindTheMessage() throws Exception {
        send("before");
        SendResult sent = send("wanted");
        send("after");
        for (String id : List.of(sent.getMsgId(), sent.getOffsetMsgId())) {
            MessageExt found = once(() -> producer.viewMessage(topic, id));
            Check.equal(List.of("wanted", topic, 1L, sent.getMsgId()),
                    List.of(Rocket.text(found), found.getTopic(), found.getQueueOffset(), found.getMsgId()));
        }
    }

    public void tracesOfSendingAndConsumingAreFoundByMessageId() throws Exception {
        SendResult sent = start(new DefaultMQProducer(group, true, null)).send(message("traced"));
        DefaultMQPushConsumer consumer = Rocket.configure(new DefaultMQPushConsumer(group, true, null));
        consumer.subscribe(topic, "*");
        Check.equal(Set.of("traced"), take(Rocket.listen(consumer), 1));
        once(() -> {
            var traces = producer.queryMessage("RMQ_SYS_TRACE_TOPIC", sent.getMsgId(), 32, 0, Long.MAX_VALUE);
            Check.equal(Set.of("Pub", "SubBefore", "SubAfter"), traces.getMessageList().stream()
                    .flatMap(trace -> Stream.of(Rocket.text(trace).split("\2")))
                    .map(entry -> entry.split("\1")[0]).collect(Collectors.toSet()));
            return traces;
        });
    }

    private List<MessageExt> expect(List<String> texts, String key, long fromMs, long toMs) throws Exception {
        List<MessageExt> found = producer.queryMessage(topic, key, 32, fromMs, toMs).getMessageList();
        Check.equal(texts, Rocket.texts(found).stream().sorted().toList());
        return found;
    }
}
