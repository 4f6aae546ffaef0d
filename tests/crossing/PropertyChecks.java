import com.rabbitmq.client.AMQP.BasicProperties;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.jms.DeliveryMode;
import javax.jms.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** What each property and field becomes. */
public final class PropertyChecks extends Clients {
    private static final Map<String, Object> TYPED = Map.of("yes", true, "byte", (byte) -1, "short", (short) -300,
            "int", 70_000, "long", Long.MIN_VALUE, "float", 0.1f, "double", 2.5, "名", TEXT);
    private static final long HOUR_MS = 3_600_000;

    public void jmsTypesAreKeptForAmqpAndAreTextForRocket() throws Exception {
        rocket.create(name, 1);
        var next = amqp.subscribe(name);
        jms.publish(name, TEXT, TYPED);
        Check.equal(TYPED, next.call().headers());
        MessageExt pulled = rocket.consume(name).call();
        TYPED.forEach((key, value) -> Check.equal(value.toString(), pulled.getProperty(key)));
    }

    public void amqpTypesAreKeptForJmsAndAreTextForRocket() throws Exception {
        rocket.create(name, 1);
        var next = jms.consume(JmsParty.topic(name));
        amqp.publish(name, TEXT, TYPED);
        Message message = next.call();
        MessageExt pulled = rocket.consume(name).call();
        for (var property : TYPED.entrySet()) {
            Check.equal(property.getValue(), message.getObjectProperty(property.getKey()));
            Check.equal(property.getValue().toString(), pulled.getProperty(property.getKey()));
        }
    }

    public void typesThatOnlyAmqpHas() throws Exception {
        rocket.create(name, 1);
        var next = jms.consume(JmsParty.topic(name));
        Map<String, Object> headers = new HashMap<>(Map.of("decimal", new BigDecimal("12.50"), "time", new Date(5000),
                "bytes", new byte[] {0, -1}, "list", List.of(1, true), "table", Map.of("a", 1), "x-dashed", "b"));
        headers.put("void", null);
        amqp.publish(name, TEXT, headers);
        Message message = next.call();
        Map<String, Object> forJms = Map.of("decimal", "12.50", "time", 5000L, "bytes", new byte[] {0, -1},
                "list", List.of(1, true), "table", Map.of("a", 1), "x-dashed", "b");
        for (var property : forJms.entrySet()) {
            Check.equal(property.getValue(), message.getObjectProperty(property.getKey()));
        }
        Check.equal(null, message.getObjectProperty("void"));
        MessageExt pulled = rocket.consume(name).call();
        Map.of("decimal", "12.50", "time", "5", "bytes", "AP8=", "list", "[1,true]", "table", "{\"a\":1}")
                .forEach((key, value) -> Check.equal(value, pulled.getProperty(key)));
        Check.equal(null, pulled.getProperty("void"));
    }

    public void longStringPropertyCrossesBetweenAmqpAndJms() throws Exception {
        String word = TEXT.repeat(3000);
        var subscribers = List.of(amqp.notes(name), jms.notes(name));
        amqp.publish(name, TEXT, Map.of("word", word));
        Check.that(word.equals(subscribers.get(1).call().word()), "JMS got another word");
        jms.publish(name, TEXT, Map.of("word", word));
        subscribers.get(0).call();
        Check.that(word.equals(subscribers.get(0).call().word()), "AMQP got another word");
    }

    public void amqpFieldsCross() throws Exception {
        rocket.create(name, 1);
        var next = jms.consume(JmsParty.topic(name));
        long beforeMs = System.currentTimeMillis();
        amqp.send(AmqpParty.TOPICS, name, AmqpParty.plainText().messageId("id-1").correlationId(TEXT).type("订单")
                .replyTo("replies").appId("shop").userId("guest").priority(7).expiration("" + HOUR_MS)
                .timestamp(new Date(5000)).headers(Map.of("TAGS", "paid", "KEYS", "a b")), TEXT);
        Message message = next.call();
        Check.equal(List.of(TEXT, "订单", JmsParty.queue("replies"), "shop", 7, 5000L, DeliveryMode.PERSISTENT),
                Arrays.asList(message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo(),
                        message.getStringProperty("JMSXAppID"), message.getJMSPriority(), message.getJMSTimestamp(),
                        message.getJMSDeliveryMode()));
        Check.equal("ID:id-1", message.getJMSMessageID());
        Check.equal(JmsParty.topic(name), message.getJMSDestination());
        Check.equal(null, message.getStringProperty("JMSXUserID"));
        expiresInAnHour(beforeMs, message.getJMSExpiration());

        MessageExt pulled = rocket.consume(name).call();
        Check.equal(List.of("id-1", "paid", "a b", 5000L),
                List.of(pulled.getMsgId(), pulled.getTags(), pulled.getKeys(), pulled.getBornTimestamp()));
        Map.of("CORRELATION_ID", TEXT, "JMSType", "订单", "REPLY_TO", "replies", "JMSXAppID", "shop", "JMSPriority", "7")
                .forEach((key, value) -> Check.equal(value, pulled.getProperty(key)));
        expiresInAnHour(beforeMs, Long.parseLong(pulled.getProperty("JMSExpiration")));
    }

    public void replyAddressThatJmsCannotNameIsLeftOut() throws Exception {
        var next = jms.consume(JmsParty.queue(name));
        for (String address : List.of("", " ", "amq.topic/", "sale?100%")) {
            amqp.send("", name, AmqpParty.plainText().replyTo(address), TEXT);
            Check.equal(null, next.call().getJMSReplyTo());
        }
    }

    public void rocketConsumerGetsAMessageThatHasExpired() throws Exception {
        rocket.create(name, 1);
        amqp.send(AmqpParty.TOPICS, name, AmqpParty.plainText().expiration("0"), TEXT);
        Check.equal(TEXT, RocketParty.text(rocket.consume(name).call()));
    }

    public void bareAmqpMessageGetsDefaults() throws Exception {
        rocket.create(name, 1);
        var jmsNext = jms.consume(JmsParty.topic(name));
        var rocketNext = rocket.consume(name);
        Set<String> ids = new HashSet<>();
        long beforeMs = System.currentTimeMillis();
        for (int i = 0; i < 2; i++) {
            amqp.send(AmqpParty.TOPICS, name, new BasicProperties.Builder(), TEXT);
            Message message = jmsNext.call();
            Check.equal(List.of(4, DeliveryMode.NON_PERSISTENT, 0L),
                    List.of(message.getJMSPriority(), message.getJMSDeliveryMode(), message.getJMSExpiration()));
            Check.that(message.getJMSTimestamp() >= beforeMs - 1000, "it has no timestamp");
            Check.that(message.getJMSMessageID().startsWith("ID:"), "its id is " + message.getJMSMessageID());
            ids.addAll(List.of(message.getJMSMessageID(), rocketNext.call().getMsgId()));
        }
        Check.equal(4, ids.size());
    }

    public void jmsFieldsCross() throws Exception {
        rocket.create(name, 1);
        var next = amqp.subscribe(name);
        Message sent = jms.message(TEXT, Map.of("TAGS", "paid", "KEYS", "a b", "contentType", "text/csv"));
        sent.setJMSCorrelationID(TEXT);
        sent.setJMSType("订单");
        sent.setJMSReplyTo(JmsParty.queue("replies"));
        jms.session().createProducer(JmsParty.topic(name)).send(sent, DeliveryMode.NON_PERSISTENT, 7, HOUR_MS);
        var got = next.call();
        BasicProperties fields = got.properties();
        Check.equal(List.of(sent.getJMSMessageID(), TEXT, "订单", "replies", 7, 1, "text/csv"),
                Arrays.asList(fields.getMessageId(), fields.getCorrelationId(), fields.getType(), fields.getReplyTo(),
                        fields.getPriority(), fields.getDeliveryMode(), fields.getContentType()));
        Check.equal(sent.getJMSTimestamp() / 1000 * 1000, fields.getTimestamp().getTime());
        Check.equal(Map.of("TAGS", "paid", "KEYS", "a b"), got.headers());
        Check.equal(List.of("amq.topic", name), List.of(got.envelope().getExchange(), got.envelope().getRoutingKey()));
        expiresInAnHour(sent.getJMSTimestamp(), System.currentTimeMillis() + Long.parseLong(fields.getExpiration()));

        MessageExt pulled = rocket.consume(name).call();
        Check.equal(List.of(sent.getJMSMessageID(), "paid", "a b", sent.getJMSTimestamp()),
                List.of(pulled.getMsgId(), pulled.getTags(), pulled.getKeys(), pulled.getBornTimestamp()));
        Map.of("CORRELATION_ID", TEXT, "JMSType", "订单", "REPLY_TO", "replies", "JMSPriority", "7",
                "JMSExpiration", "" + sent.getJMSExpiration(), "contentType", "text/csv")
                .forEach((key, value) -> Check.equal(value, pulled.getProperty(key)));
    }

    public void rocketFieldsCross() throws Exception {
        rocket.create(name, 1);
        var amqpNext = amqp.subscribe(name);
        var jmsNext = jms.consume(JmsParty.topic(name));
        long beforeMs = System.currentTimeMillis();
        var sent = RocketParty.message(name, TEXT, Map.of("CORRELATION_ID", TEXT, "JMSType", "订单",
                "REPLY_TO", "amq.topic/replies", "JMSPriority", 7, "JMSExpiration", beforeMs + HOUR_MS, "count", 3));
        sent.setTags("paid");
        sent.setKeys(List.of("a", "b"));
        String id = rocket.producer().send(sent).getMsgId();

        var got = amqpNext.call();
        BasicProperties fields = got.properties();
        Check.equal(List.of(id, TEXT, "订单", "amq.topic/replies", 7, 2),
                Arrays.asList(fields.getMessageId(), fields.getCorrelationId(), fields.getType(), fields.getReplyTo(),
                        fields.getPriority(), fields.getDeliveryMode()));
        Check.equal(Map.of("TAGS", "paid", "KEYS", "a b", "count", "3"), got.headers());
        expiresInAnHour(beforeMs, System.currentTimeMillis() + Long.parseLong(fields.getExpiration()));

        Message message = jmsNext.call();
        Check.equal(List.of(TEXT, "订单", JmsParty.topic("replies"), 7, "paid", "a b", "3"),
                Arrays.asList(message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo(),
                        message.getJMSPriority(), message.getObjectProperty("TAGS"), message.getObjectProperty("KEYS"),
                        message.getObjectProperty("count")));
        Check.equal("ID:" + id, message.getJMSMessageID());
        expiresInAnHour(beforeMs, message.getJMSExpiration());
    }

    @SuppressWarnings("deprecation") // Client 4.9 deprecates queryMessage and has nothing in its place.
    public void rocketFindsAnAmqpMessageByKey() throws Exception {
        rocket.create(name, 1);
        amqp.publish(name, TEXT, Map.of("KEYS", "a b"));
        amqp.publish(name, END, Map.of("KEYS", "c"));
        var found = rocket.producer().queryMessage(name, "b", 10, 0, Long.MAX_VALUE).getMessageList();
        Check.equal(List.of(TEXT), found.stream().map(RocketParty::text).toList());
    }

    public void orderingKeysCrossUnderEachProtocolsName() throws Exception {
        rocket.create(name, 1);
        var amqpNext = amqp.subscribe(name);
        var jmsNext = jms.consume(JmsParty.topic(name));
        var rocketNext = rocket.consume(name);
        for (Party sender : parties) {
            sender.publish(name, TEXT, Map.of(sender == jms ? "JMS_BEA_UnitOfOrder" : "x-unit-of-order", "单元"));
            Check.equal("单元", amqpNext.call().headers().get("x-unit-of-order"));
            Check.equal("单元", jmsNext.call().getStringProperty("JMS_BEA_UnitOfOrder"));
            Check.equal(sender == rocket ? null : "单元", rocketNext.call().getProperty("__SHARDINGKEY"));
            sender.publish(name, TEXT, Map.of(sender == rocket ? "__SHARDINGKEY" : "JMSXGroupID", "组"));
            Check.equal("组", amqpNext.call().headers().get("JMSXGroupID"));
            Check.equal("组", jmsNext.call().getStringProperty("JMSXGroupID"));
            Check.equal("组", rocketNext.call().getProperty("__SHARDINGKEY"));
        }
    }

    public void orderingKeyKeepsToOnePartition() throws Exception {
        rocket.create(name, 4);
        List<String> keys = Check.numbers(0, 13);
        for (String key : keys) {
            amqp.publish(name, "0", Map.of("word", key, "x-unit-of-order", key));
            jms.publish(name, "1", Map.of("word", key, "JMS_BEA_UnitOfOrder", key));
            jms.publish(name, "2", Map.of("word", key, "JMSXGroupID", key));
            amqp.publish(name, "3", Map.of("word", key, "JMSXGroupID", key));
            amqp.publish(name, TEXT, Map.of("word", "none"));
        }
        Map<String, String> steps = new HashMap<>();
        Map<String, Set<Integer>> partitions = new HashMap<>();
        var next = rocket.consume(name);
        for (int i = 0; i < keys.size() * 5; i++) {
            MessageExt message = next.call();
            steps.merge(message.getProperty("word"), RocketParty.text(message), String::concat);
            partitions.computeIfAbsent(message.getProperty("word"), key -> new HashSet<>()).add(message.getQueueId());
        }
        Check.equal(Set.of(0, 1, 2, 3), partitions.remove("none"));
        keys.forEach(key -> Check.equal(List.of("0123", 1), List.of(steps.get(key), partitions.get(key).size())));
        Check.that(Set.copyOf(partitions.values()).size() > 1, "all keys share a partition");
    }

    /** The broker's clock is read once a turn, so it may be a little behind ours. */
    private static void expiresInAnHour(long beforeMs, long expiresMs) {
        long nowMs = System.currentTimeMillis();
        long fromMs = expiresMs - HOUR_MS;
        Check.that(beforeMs - 1000 <= fromMs && fromMs <= nowMs + 1000, "it expires at " + expiresMs);
    }
}
