import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.Topic;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** Wildcard queues, composite destinations, virtual topics, and destroying destinations. */
public final class RoutingChecks {
    private static final Topic VIRTUAL = new ActiveMQTopic("VirtualTopic." + Check.NAME);

    private final Session session = Jms.session();

    public RoutingChecks() throws JMSException {}

    public void wildcardConsumerTakesFromOldAndNewQueues() throws JMSException {
        Jms.send(session, Jms.queue("old"), "0");
        Jms.send(session, Jms.queue("old.deeper"), "unmatched");
        MessageConsumer consumer = session.createConsumer(Jms.queue("*"));
        Check.equal(Jms.queue("old"), Jms.receive(consumer).getJMSDestination());
        Jms.send(session, Jms.queue("new.deeper"), "unmatched");
        Jms.send(session, Jms.queue("new"), "1");
        Check.equal(Jms.queue("new"), Jms.receive(consumer).getJMSDestination());
        Jms.close(session);
        Check.equal(List.of(), Jms.drain(Jms.queue("old")));
        Check.equal(List.of("unmatched"), Jms.drain(Jms.queue("old.deeper")));
        Check.equal(List.of("unmatched"), Jms.drain(Jms.queue("new.deeper")));
    }

    public void wildcardConsumerReturnsEachMessageToItsOwnQueue() throws JMSException {
        Session holder = Jms.session("", Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = holder.createConsumer(Jms.queue(">"));
        Jms.send(session, Jms.queue("a"), "a");
        Jms.send(session, Jms.queue("b.c"), "b");
        Jms.take(consumer, 2);
        Jms.close(holder);
        Check.equal(List.of("a"), Jms.unstarred(Jms.drain(Jms.queue("a"))));
        Check.equal(List.of("b"), Jms.unstarred(Jms.drain(Jms.queue("b.c"))));
    }

    public void wildcardConsumerHasOnePrefetchForAllItsQueues() throws Exception {
        for (String suffix : List.of("a", "b", "c")) {
            Jms.fill(Jms.queue(suffix), 4);
        }
        Session small = Jms.session("jms.prefetchPolicy.all=2");
        Jms.awaitPrefetched(small.createConsumer(Jms.queue("*")), 2);
        Check.equal(10, Jms.take(session.createConsumer(Jms.queue("*")), 10).size());
    }

    public void compositeSendReachesEachMemberUnderItsOwnName() throws JMSException {
        Map<Destination, MessageConsumer> members = new HashMap<>();
        for (Destination member : List.of(Jms.queue("a"), Jms.queue("b"), Jms.topic("c"))) {
            members.put(member, Jms.session().createConsumer(member));
        }
        Message sent = Jms.send(session, new ActiveMQQueue(names("%s.a,%<s.b,topic://%<s.c")), "0");
        for (var member : members.entrySet()) {
            Message copy = Jms.receive(member.getValue());
            Check.equal(member.getKey(), copy.getJMSDestination());
            Check.equal(sent.getJMSMessageID(), copy.getJMSMessageID());
        }
    }

    public void compositeConsumerTakesFromEachQueue() throws JMSException {
        Jms.send(session, Jms.queue("a"), "a");
        MessageConsumer consumer = session.createConsumer(new ActiveMQQueue(names("%s.a,%<s.b")));
        Jms.send(session, Jms.queue("c"), "c");
        Jms.send(session, Jms.queue("b"), "b");
        Check.equal(List.of("a", "b"), Jms.sorted(Jms.take(consumer, 2)));
        Jms.close(session);
        Check.equal(List.of(), Jms.drain(Jms.queue("a")));
        Check.equal(List.of("c"), Jms.drain(Jms.queue("c")));
    }

    public void compositeSubscriberHearsEachTopic() throws JMSException {
        MessageConsumer subscriber = session.createConsumer(new ActiveMQTopic(names("%s.a,%<s.b")));
        for (String suffix : List.of("a", "c", "b")) {
            Jms.send(session, Jms.topic(suffix), suffix);
        }
        Check.equal(List.of("a", "b"), Jms.take(subscriber, 2));
    }

    public void virtualTopicFeedsEachGroupAndItsOwnSubscribers() throws JMSException {
        MessageConsumer subscriber = session.createConsumer(VIRTUAL);
        MessageConsumer online = session.createConsumer(group("online"));
        session.createConsumer(group("offline")).close();
        Jms.send(session, VIRTUAL, "0");
        Message copy = Jms.receive(online);
        Check.equal(group("online"), copy.getJMSDestination());
        Check.equal(VIRTUAL, Jms.originalDestination(copy));
        Check.equal(VIRTUAL, Jms.receive(subscriber).getJMSDestination());
        Check.equal(List.of("0"), Jms.drain(group("offline")));
        Check.equal(List.of(), Jms.drain(group("late")));
    }

    public void consumersOfOneVirtualTopicGroupTakeTurns() throws Exception {
        MessageConsumer first = session.createConsumer(group("a"));
        MessageConsumer second = session.createConsumer(group("a"));
        Jms.send(session, VIRTUAL, Check.numbers(0, 4));
        Check.equal(Set.of(List.of("0", "2"), List.of("1", "3")), Set.copyOf(Jms.shares(4, first, second)));
    }

    public void virtualTopicGroupSurvivesACrash() throws Exception {
        session.createConsumer(group("a")).close();
        Jms.send(session, VIRTUAL, "0");
        CheckRunner.crashBroker();
        Jms.send(Jms.session(), VIRTUAL, "1");
        Check.equal(List.of("0", "1"), Jms.unstarred(Jms.drain(group("a"))));
    }

    public void destroyedQueueLosesItsMessages() throws JMSException {
        Jms.fill(3);
        destroy(Jms.QUEUE);
        Check.equal(List.of(), Jms.drain());
    }

    public void destinationWithAConsumerCannotBeDestroyed() throws JMSException {
        for (Destination destination : List.of(Jms.QUEUE, Jms.TOPIC)) {
            MessageConsumer consumer = session.createConsumer(destination);
            Check.eachFails(Map.of("" + destination, () -> destroy(destination)), JMSException.class);
            Jms.send(session, destination, "0");
            Check.equal(List.of("0"), Jms.take(consumer, 1));
            consumer.close();
            destroy(destination);
        }
    }

    private void destroy(Destination destination) throws JMSException {
        Jms.connection(session).destroyDestination((ActiveMQDestination) destination);
    }

    private static String names(String format) {
        return format.formatted(Check.NAME);
    }

    private static Queue group(String name) {
        return new ActiveMQQueue("Consumer." + name + ".VirtualTopic." + Check.NAME);
    }
}
