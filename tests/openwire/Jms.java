import java.util.ArrayList;
import java.util.List;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ActiveMQQueue;

/** Shorthand for the JMS checks. */
final class Jms {
    static final Queue QUEUE = new ActiveMQQueue(Check.NAME);
    /** Sent last, so that a reader knows that nothing else is coming without having to wait. */
    static final String END = "end";

    private Jms() {}

    /** `options` is the query of the client's URL. */
    static ActiveMQConnectionFactory factory(String options) {
        return new ActiveMQConnectionFactory("tcp://" + Check.ADDRESS + (options.isEmpty() ? "" : "?" + options));
    }

    static Connection connect(String options) throws JMSException {
        Connection connection = factory(options).createConnection();
        connection.start();
        return connection;
    }

    static Session session(String options, int acknowledgeMode) throws JMSException {
        return connect(options).createSession(false, acknowledgeMode);
    }

    static Session session() throws JMSException {
        return session("", Session.AUTO_ACKNOWLEDGE);
    }

    static void send(Session session, Destination destination, List<String> texts) throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        for (String text : texts) {
            producer.send(session.createTextMessage(text));
        }
        producer.close();
    }

    /** Sends the numbers below `count` to the test's queue. */
    static void fill(int count) throws JMSException {
        send(session(), QUEUE, Check.numbers(0, count));
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Check.TIMEOUT_MS);
        Check.that(message != null, "timed out waiting for a message");
        return message;
    }

    static void awaitPrefetched(MessageConsumer consumer, int count) throws Exception {
        Check.eventually(count + " prefetched", () -> ((ActiveMQMessageConsumer) consumer).getMessageSize() == count);
    }

    /** A message's text, followed by a star if it is flagged as redelivered. */
    static String label(Message message) throws JMSException {
        return ((TextMessage) message).getText() + (message.getJMSRedelivered() ? "*" : "");
    }

    static List<String> take(MessageConsumer consumer, int count) throws JMSException {
        List<String> labels = new ArrayList<>();
        while (labels.size() < count) {
            labels.add(label(receive(consumer)));
        }
        return labels;
    }

    static List<String> takeUntilEnd(MessageConsumer consumer) throws JMSException {
        List<String> labels = new ArrayList<>();
        for (String label = label(receive(consumer)); !label.equals(END); label = label(receive(consumer))) {
            labels.add(label);
        }
        return labels;
    }

    /** Takes everything from the test's queue, which must have no other consumer with room. */
    static List<String> drain() throws JMSException {
        Session session = session();
        send(session, QUEUE, List.of(END));
        return takeUntilEnd(session.createConsumer(QUEUE));
    }
}
