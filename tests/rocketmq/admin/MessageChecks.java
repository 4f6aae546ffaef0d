import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.SendResult;

/** mqadmin on single messages. */
public final class MessageChecks extends AdminScenario {
    private final SendResult sent;

    public MessageChecks() throws Exception {
        send("other");
        sent = send("wanted", "TAGS", "tag", "KEYS", "key");
    }

    public void messageIsFoundByEachOfItsNames() throws Exception {
        await("queryMsgByKey -t " + topic + " -k key", sent.getMsgId() + " 0 1");
        for (String query : List.of(byOffsetId(), "queryMsgByUniqueKey -t " + topic + " -i " + sent.getMsgId(),
                "queryMsgByOffset -t " + topic + " -b " + broker + " -i 0 -o 1")) {
            Mqadmin.expect(query, "Topic: " + topic, "Tags: [tag]", "Keys: [key]", "Queue Offset: 1", sent.getMsgId());
        }
    }

    public void querySaysWhoHasConsumedTheMessage() throws Exception {
        take(listen(), 2);
        await(byOffsetId(), "consumerGroup=" + group + ", trackType=CONSUMED,");
    }

    public void messageIsHandedToANamedConsumerAgain() throws Exception {
        DefaultMQPushConsumer consumer = consumer(group);
        var received = Rocket.listen(consumer);
        take(received, 2);
        await(byOffsetId() + " -g " + group + " -d " + consumer.buildMQClientId(), "CR_SUCCESS");
        Check.equal(Set.of("wanted"), take(received, 1));
    }

    public void messageIsSentConsumedAndPrinted() throws Exception {
        Mqadmin.expect("sendMessage -t " + topic + " -p typed -c red -b " + broker + " -i 1", broker + " 1 SEND_OK");
        await("consumeMessage -t " + topic, "BODY: other", "BODY: wanted", "BODY: typed");
        String printed = Mqadmin.expect("printMsg -t " + topic + " -s red", "BODY: typed");
        Check.that(!printed.contains("BODY: wanted"), "the tag filter was ignored:\n" + printed);
    }

    private String byOffsetId() {
        String topicOption = System.getProperty("library").contains("4.9") ? "" : " -t " + topic;
        return "queryMsgById -i " + sent.getOffsetMsgId() + topicOption;
    }
}
