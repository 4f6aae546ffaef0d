import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.rocketmq.client.consumer.MessageSelector;

/** Selectors, bindings and filters see messages of every origin. */
public final class FilterChecks extends Clients {
    private static final Map<String, Object> WANTED = Map.of("TAGS", "已付", "region", "华东", "count", 7);
    private static final Map<String, Object> OTHER = Map.of("TAGS", "open", "region", "north", "count", 2);

    public void jmsSelectorOnText() throws Exception {
        rocket.create(name, 1);
        var next = jms.consume(JmsParty.topic(name), "region = '华东' AND TAGS LIKE '已%'");
        passesOnlyWanted(parties, () -> JmsParty.text(next.call()));
    }

    public void jmsSelectorOnANumber() throws Exception {
        var next = jms.consume(JmsParty.topic(name), "count > 5");
        passesOnlyWanted(List.of(amqp, jms), () -> JmsParty.text(next.call()));
    }

    public void jmsSelectorTakesRocketNumbersForText() throws Exception {
        rocket.create(name, 1);
        var next = jms.consume(JmsParty.topic(name), "count = 2 OR count = '7'");
        passesOnlyWanted(List.of(rocket), () -> JmsParty.text(next.call()));
    }

    public void jmsSelectorOnAmqpFields() throws Exception {
        amqp.declare(name, Map.of());
        amqp.send("", name, AmqpParty.plainText(), "other");
        amqp.send("", name, AmqpParty.plainText().correlationId("c").type("t").priority(7), TEXT);
        String selector = "JMSCorrelationID = 'c' AND JMSType = 't' AND JMSPriority = 7"
                + " AND JMSDeliveryMode = 'PERSISTENT' AND contentType = 'text/plain'";
        Check.equal(TEXT, JmsParty.text(jms.consume(JmsParty.queue(name), selector).call()));
    }

    public void jmsSelectorKnowsTheIdThatItsConsumerGets() throws Exception {
        amqp.declare(name, Map.of());
        amqp.send("", name, AmqpParty.plainText().messageId("m"), TEXT);
        amqp.send("", name, AmqpParty.plainText().type("last"), END);
        var next = jms.consume(JmsParty.queue(name), "JMSMessageID = 'ID:m' OR JMSType = 'last'");
        Check.equal(TEXT, JmsParty.text(next.call()));
    }

    public void headersExchangeOnText() throws Exception {
        rocket.create(name, 1);
        passesOnlyWanted(parties, matching(Map.of("x-match", "all", "region", "华东", "TAGS", "已付")));
    }

    public void headersExchangeOnANumber() throws Exception {
        passesOnlyWanted(List.of(amqp, jms), matching(Map.of("count", 7L)));
    }

    public void rocketTagFilter() throws Exception {
        rocket.create(name, 1);
        var next = rocket.consume(name, name, MessageSelector.byTag("已付 || shipped"));
        passesOnlyWanted(parties, () -> RocketParty.text(next.call()));
    }

    public void rocketSqlFilter() throws Exception {
        rocket.create(name, 1);
        var next = rocket.consume(name, name, MessageSelector.bySql("count > 5 AND region = '华东' AND TAGS = '已付'"));
        passesOnlyWanted(parties, () -> RocketParty.text(next.call()));
    }

    public void rocketSqlFilterSeesANumberAsTheTextThatItsConsumerGets() throws Exception {
        rocket.create(name, 1);
        var next = rocket.consume(name, name, MessageSelector.bySql("count IN ('7', '8')"));
        passesOnlyWanted(parties, () -> RocketParty.text(next.call()));
    }

    public void rocketSqlFilterKnowsFieldsByTheNamesThatItsConsumerGets() throws Exception {
        rocket.create(name, 1);
        var next = rocket.consume(name, name, MessageSelector.bySql("CORRELATION_ID = 'c' OR word = 'last'"));
        amqp.send(AmqpParty.TOPICS, name, AmqpParty.plainText().correlationId("c"), TEXT);
        amqp.publish(name, END, Map.of("word", "last"));
        Check.equal(TEXT, RocketParty.text(next.call()));
    }

    private Callable<String> matching(Map<String, Object> arguments) throws Exception {
        amqp.channel().exchangeDeclare(name, "headers");
        amqp.channel().exchangeBind(name, AmqpParty.TOPICS, name);
        var next = amqp.subscribe(name, "", arguments);
        return () -> next.call().text();
    }

    private void passesOnlyWanted(List<Party> senders, Callable<String> next) throws Exception {
        for (Party sender : senders) {
            sender.publish(name, "other", OTHER);
            sender.publish(name, "bare", Map.of());
            sender.publish(name, sender.getClass().getName(), WANTED);
        }
        for (Party sender : senders) {
            Check.equal(sender.getClass().getName(), next.call());
        }
    }
}
