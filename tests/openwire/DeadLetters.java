import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.Session;
import org.apache.activemq.command.ActiveMQQueue;

/** Makes dead letters, and reads those of this check. */
final class DeadLetters {
    static final Queue SHARED = new ActiveMQQueue("ActiveMQ.DLQ");
    static final String CAUSE = "dlqDeliveryFailureCause";

    private final Session session = Jms.session(Jms.UNSORTED);
    private final MessageConsumer consumer = session.createConsumer(SHARED);

    DeadLetters() throws JMSException {}

    /** A transacted session that gives up on a message at its first rollback. */
    static Session impatientSession() throws JMSException {
        String options = "jms.redeliveryPolicy.maximumRedeliveries=0&jms.clientID=" + UUID.randomUUID();
        return Jms.session(options, Session.SESSION_TRANSACTED);
    }

    /** Rejects the next message of a consumer of an impatient session. */
    static void poison(Session session, MessageConsumer consumer) throws JMSException {
        Jms.receive(consumer);
        session.rollback();
        Jms.roundTrip(session);
    }

    static void poisonNext(Queue queue) throws JMSException {
        Session session = impatientSession();
        poison(session, session.createConsumer(queue));
        Jms.close(session);
    }

    Message next() throws JMSException {
        while (true) {
            Message message = Jms.receive(consumer);
            // A peer is shared with earlier checks, which may have left dead letters.
            if ((Jms.originalDestination(message) + " " + message.getJMSType()).contains(Check.NAME)) {
                return message;
            }
        }
    }

    List<String> take(int count) throws JMSException {
        List<String> labels = new ArrayList<>();
        while (labels.size() < count) {
            labels.add(Jms.label(next()));
        }
        return labels;
    }

    /** Puts an end marker in the queue, to be released after `delayMs` unless that is 0. */
    void markEnd(long delayMs) throws JMSException {
        Message end = Jms.message(session, Jms.END, delayMs == 0 ? Map.of() : Map.of("AMQ_SCHEDULED_DELAY", delayMs));
        end.setJMSType(Check.NAME);
        session.createProducer(SHARED).send(end);
    }

    void expectNoMore() throws JMSException {
        markEnd(0);
        Check.equal(Jms.END, Jms.text(next()));
    }
}
