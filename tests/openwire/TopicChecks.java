import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Non-durable subscribers. */
public final class TopicChecks {
    public void wildcardsMatchBySegment() throws JMSException {
        List<String> topics = List.of("a", "a.b", "a.c", "a.b.c", "b.b");
        Map<String, List<String>> matches = Map.of(
                "a.b", List.of("a.b"),
                "a.*", List.of("a.b", "a.c"),
                "*.b", List.of("a.b", "b.b"),
                "a.>", List.of("a", "a.b", "a.c", "a.b.c"));
        Session session = Jms.session();
        Map<String, MessageConsumer> subscribers = new HashMap<>();
        for (String pattern : matches.keySet()) {
            subscribers.put(pattern, session.createConsumer(Jms.topic(pattern)));
        }
        for (String name : topics) {
            Jms.send(session, Jms.topic(name), List.of(name));
        }
        Jms.send(session, Jms.topic("a.b"), List.of(Jms.END));
        for (String pattern : matches.keySet()) {
            Check.equal(matches.get(pattern), Jms.takeUntilEnd(subscribers.get(pattern)));
        }
    }

    public void wildcardSubscriberSeesTheTopicSentTo() throws JMSException {
        Session session = Jms.session();
        MessageConsumer subscriber = session.createConsumer(Jms.topic(">"));
        Jms.send(session, Jms.topic("a.b"), List.of("0"));
        Check.equal(Jms.topic("a.b"), Jms.receive(subscriber).getJMSDestination());
    }

    public void topicIsApartFromTheQueueOfTheSameName() throws JMSException {
        Jms.fill(1);
        Session session = Jms.session();
        Jms.send(session, session.createTopic(Check.NAME), List.of("to the topic"));
        Check.equal(List.of("0"), Jms.drain());
    }

    public void noLocalLeavesOutTheConnectionsOwnMessages() throws JMSException {
        Session session = Jms.session();
        MessageConsumer foreignOnly = session.createConsumer(Jms.TOPIC, null, true);
        MessageConsumer all = session.createConsumer(Jms.TOPIC);
        Jms.send(Jms.connection(session).createSession(false, Session.AUTO_ACKNOWLEDGE), Jms.TOPIC, "own");
        Jms.send(Jms.session(), Jms.TOPIC, List.of("foreign", Jms.END));
        Check.equal(List.of("foreign"), Jms.takeUntilEnd(foreignOnly));
        Check.equal(List.of("own", "foreign"), Jms.takeUntilEnd(all));
    }
}
