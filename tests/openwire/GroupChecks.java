import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.command.ActiveMQQueue;

/** Message groups. */
public final class GroupChecks {
    private static final String FIRST = "JMSXGroupFirstForConsumer";

    private final Session session = Jms.session();

    public GroupChecks() throws JMSException {}

    public void groupStaysWithOneConsumer() throws Exception {
        MessageConsumer one = session.createConsumer(Jms.QUEUE);
        MessageConsumer other = session.createConsumer(Jms.QUEUE);
        for (String text : List.of("a1", "b1", "b2", "a2", "a3", "a4", "b3")) {
            send(text.substring(0, 1), Integer.parseInt(text.substring(1)));
        }
        Check.equal(Set.of(List.of("a1", "a2", "a3", "a4"), List.of("b1", "b2", "b3")),
                Set.copyOf(Jms.shares(7, one, other)));
    }

    public void onlyTheFirstMessageToAnOwnerIsFlagged() throws JMSException {
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        send("a", 1);
        send("a", 2);
        send("b", 1);
        Check.equal(List.of("a 1 true", "a 2 false", "b 1 true"), describe(consumer, 3));
    }

    public void negativeSequenceClosesTheGroup() throws JMSException {
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        send("a", 1);
        send("a", -1);
        Check.equal(List.of("a 1 true", "a -1 false"), describe(consumer, 2));
        MessageConsumer preferred = session.createConsumer(new ActiveMQQueue(Check.NAME + "?consumer.priority=5"));
        send("a", 1);
        Check.equal(List.of("a 1 true"), describe(preferred, 1));
    }

    public void groupMovesWithItsUnacknowledgedMessagesWhenItsOwnerLeaves() throws JMSException {
        Session owner = Jms.session("", Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer first = owner.createConsumer(Jms.QUEUE);
        send("a", 1);
        Jms.receive(first).acknowledge();
        MessageConsumer heir = session.createConsumer(Jms.QUEUE);
        send("a", 2);
        send("a", 3);
        Jms.receive(first);
        Jms.close(owner);
        send("a", 4);
        Check.equal(List.of("a 2 true", "a 3 false", "a 4 false"), describe(heir, 3));
    }

    public void busyOwnerHoldsUpOnlyItsOwnGroup() throws Exception {
        MessageConsumer busy = Jms.session("jms.prefetchPolicy.all=1").createConsumer(Jms.QUEUE);
        send("a", 1);
        Jms.awaitPrefetched(busy, 1);
        MessageConsumer free = session.createConsumer(Jms.QUEUE);
        send("a", 2);
        send("b", 1);
        Jms.send(session, Jms.QUEUE, "ungrouped");
        Check.equal(List.of("b1", "ungrouped"), Jms.take(free, 2));
        Check.equal(List.of("a1", "a2"), Jms.take(busy, 2));
    }

    private void send(String group, int sequence) throws JMSException {
        Jms.send(session, Jms.QUEUE, group + sequence, Map.of("JMSXGroupID", group, "JMSXGroupSeq", sequence));
    }

    private static List<String> describe(MessageConsumer consumer, int count) throws JMSException {
        List<String> descriptions = new ArrayList<>();
        while (descriptions.size() < count) {
            Message message = Jms.receive(consumer);
            descriptions.add(message.getStringProperty("JMSXGroupID") + " " + message.getIntProperty("JMSXGroupSeq")
                    + " " + message.getBooleanProperty(FIRST));
        }
        return descriptions;
    }
}
