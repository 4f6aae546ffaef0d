import java.util.List;
import java.util.Map;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.Topic;
import org.apache.activemq.command.ActiveMQTopic;

/** Deep backlogs. They take seconds and ask nothing special of the client, so one version of it runs them. */
public final class BacklogChecks {
    public void browserSeesThousands() throws JMSException {
        Jms.fill(Jms.QUEUE, 5000);
        List<String> seen = Jms.browse(Jms.session(), Jms.QUEUE, null);
        Check.equal(5000, seen.size());
        Check.equal(Check.numbers(0, 5000), seen);
    }

    @PlaitmqOnly("ActiveMQ applies selectors only to the first few hundred messages")
    public void selectorFindsItsMessagesBehindAHundredThousand() throws JMSException {
        Session session = Jms.session();
        MessageProducer producer = session.createProducer(Jms.QUEUE);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (int number = 0; number <= 100_000; number++) {
            producer.send(Jms.message(session, "" + number, Map.of("number", number)));
        }
        MessageConsumer picky = session.createConsumer(Jms.QUEUE, "number >= 100000");
        Check.equal(List.of("100000"), Jms.take(picky, 1));
        for (int number = 100_001; number < 100_500; number++) {
            producer.send(Jms.message(session, "" + number, Map.of("number", number)));
            Check.equal(List.of("" + number), Jms.take(picky, 1));
        }
        Check.equal(List.of("99999"), Jms.browse(session, Jms.QUEUE, "number > 99998 AND number < 100000"));
        Check.equal(Check.numbers(0, 10), Jms.take(session.createConsumer(Jms.QUEUE), 10));
    }

    @PlaitmqOnly("ActiveMQ as shipped evicts beyond 1000 pending messages")
    public void slowSubscriberLosesNothingByDefault() throws JMSException {
        // Only the peer has a policy for this name here.
        Topic topic = new ActiveMQTopic("distribution." + Check.NAME);
        MessageConsumer slow = Jms.session("jms.prefetchPolicy.all=10").createConsumer(topic);
        Jms.fill(topic, 5000);
        Jms.send(Jms.session(), topic, Jms.END);
        List<String> received = Jms.takeUntilEnd(slow);
        Check.equal(5000, received.size());
        Check.equal(Check.numbers(0, 5000), received);
    }

    public void durableSubscriberCatchesUpOnThousands() throws JMSException {
        Session session = Jms.session("jms.clientID=" + Check.NAME);
        session.createDurableSubscriber(Jms.TOPIC, "deep").close();
        Jms.roundTrip(session);
        Jms.fill(Jms.TOPIC, 5000);
        Check.equal(Check.numbers(0, 5000), Jms.take(session.createDurableSubscriber(Jms.TOPIC, "deep"), 5000));
    }
}
