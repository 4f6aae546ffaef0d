import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.QueueBrowser;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.Topic;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.transport.tcp.TcpTransport;

/** Shorthand for the JMS checks. */
final class Jms {
    static final Queue QUEUE = new ActiveMQQueue(Check.NAME);
    static final Topic TOPIC = new ActiveMQTopic(Check.NAME);
    /** Sent last, so that a reader knows that nothing else is coming without having to wait. */
    static final String END = "end";
    static final String REDELIVER_AT_ONCE =
            "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";
    /** Otherwise client 5.9.0 sorts what it has prefetched, and hides the broker's order. */
    static final String UNSORTED = "jms.messagePrioritySupported=false";
    /** What the test adds to every URL. */
    static final String TEST_OPTIONS = System.getProperty("options", "");

    private Jms() {}

    static Queue queue(String suffix) {
        return new ActiveMQQueue(Check.NAME + "." + suffix);
    }

    static Topic topic(String suffix) {
        return new ActiveMQTopic(Check.NAME + "." + suffix);
    }

    /** `options` is the query of the client's URL. */
    static String url(String address, String options) {
        String query = Stream.of(TEST_OPTIONS, options).filter(each -> !each.isEmpty())
                .collect(Collectors.joining("&"));
        return "tcp://" + address + (query.isEmpty() ? "" : "?" + query);
    }

    static ActiveMQConnectionFactory factory(String options) {
        return new ActiveMQConnectionFactory(url(Check.ADDRESS, options));
    }

    static <T extends Connection> T start(T connection) throws JMSException {
        CheckRunner.closeAfterwards(connection::close);
        connection.start();
        return connection;
    }

    static Connection connect(String options) throws JMSException {
        return start(factory(options).createConnection());
    }

    /** A session on a connection of its own. */
    static Session session(String options, int mode) throws JMSException {
        return connect(options).createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    static Session session(String options) throws JMSException {
        return session(options, Session.AUTO_ACKNOWLEDGE);
    }

    static Session session() throws JMSException {
        return session("");
    }

    static ActiveMQConnection connection(Session session) {
        return ((ActiveMQSession) session).getConnection();
    }

    /** Client 5.9.0 says what it saw only when a session closes, and waits only when a connection does. */
    static void close(Session session) throws JMSException {
        session.close();
        connection(session).close();
    }

    /** Closes the socket without a word to the broker. */
    static void sever(Session session) throws Exception {
        connection(session).getTransport().narrow(TcpTransport.class).stop();
    }

    /** Returns once the broker has read all that the session's connection has written. */
    static void roundTrip(Session session) throws JMSException {
        Session other = connection(session).createSession(false, Session.AUTO_ACKNOWLEDGE);
        other.createConsumer(new ActiveMQTopic("nothing." + Check.NAME));
        other.close();
    }

    /** Subscribes as a client does that leaves all checking to the broker. */
    static void subscribeUnchecked(Destination destination, String selector) throws JMSException {
        Session session = session();
        ConsumerId id = new ConsumerId(((ActiveMQMessageConsumer) session.createConsumer(TOPIC)).getConsumerId());
        id.setValue(id.getValue() + 1);
        ConsumerInfo consumer = new ConsumerInfo(id);
        consumer.setDestination((ActiveMQDestination) destination);
        consumer.setSelector(selector);
        connection(session).syncSendPacket(consumer);
    }

    static Message message(Session session, String text, Map<String, ?> properties) throws JMSException {
        Message message = session.createTextMessage(text);
        for (var property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }

    /** Returns the message as sent, with its id. */
    static Message send(Session session, Destination destination, String text, Map<String, ?> properties)
            throws JMSException {
        Message message = message(session, text, properties);
        MessageProducer producer = session.createProducer(destination);
        producer.send(message);
        producer.close();
        return message;
    }

    static Message send(Session session, Destination destination, String text) throws JMSException {
        return send(session, destination, text, Map.of());
    }

    static void send(Session session, Destination destination, List<String> texts) throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        for (String text : texts) {
            producer.send(session.createTextMessage(text));
        }
        producer.close();
    }

    /** Sends in one transaction, which is quicker than waiting for the disk each time. */
    static void fill(Destination destination, int count) throws JMSException {
        Session session = session("", Session.SESSION_TRANSACTED);
        send(session, destination, Check.numbers(0, count));
        session.commit();
        close(session);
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
        Check.eventually(count + " prefetched", () -> prefetched(consumer) == count);
    }

    static int prefetched(MessageConsumer consumer) {
        return ((ActiveMQMessageConsumer) consumer).getMessageSize();
    }

    static void awaitExpiry(Message message) throws Exception {
        Check.eventually("expiry", () -> System.currentTimeMillis() > message.getJMSExpiration());
    }

    static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    /** A message's text, followed by a star if it is flagged as redelivered. */
    static String label(Message message) throws JMSException {
        return text(message) + (message.getJMSRedelivered() ? "*" : "");
    }

    /** For where either flag is right. */
    static List<String> unstarred(List<String> labels) {
        return labels.stream().map(label -> label.replace("*", "")).toList();
    }

    /** For where any order is right. */
    static List<String> sorted(List<String> labels) {
        return labels.stream().sorted().toList();
    }

    static Destination originalDestination(Message message) {
        return ((ActiveMQMessage) message).getOriginalDestination();
    }

    static List<String> take(MessageConsumer consumer, int count) throws JMSException {
        List<String> labels = new ArrayList<>();
        while (labels.size() < count) {
            labels.add(label(receive(consumer)));
        }
        return labels;
    }

    /** Waits until the consumers hold `total` messages between them, and returns the share of each. */
    static List<List<String>> shares(int total, MessageConsumer... consumers) throws Exception {
        Check.eventually(total + " prefetched", () -> Stream.of(consumers).mapToInt(Jms::prefetched).sum() >= total);
        List<List<String>> shares = new ArrayList<>();
        for (MessageConsumer consumer : consumers) {
            shares.add(take(consumer, prefetched(consumer)));
        }
        return shares;
    }

    static List<String> takeUntilEnd(MessageConsumer consumer) throws JMSException {
        List<String> labels = new ArrayList<>();
        for (Message message = receive(consumer); !text(message).equals(END); message = receive(consumer)) {
            labels.add(label(message));
        }
        return labels;
    }

    /** Takes everything from a queue, which must have no other consumer with room. */
    static List<String> drain(Queue queue) throws JMSException {
        Session session = session();
        send(session, queue, END);
        List<String> labels = takeUntilEnd(session.createConsumer(queue));
        close(session);
        return labels;
    }

    static List<String> drain() throws JMSException {
        return drain(QUEUE);
    }

    /** The texts that a new browser sees. */
    static List<String> browse(Session session, Queue queue, String selector) throws JMSException {
        QueueBrowser browser = session.createBrowser(queue, selector);
        List<String> texts = new ArrayList<>();
        for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements();) {
            // Null stands for a message that expired on its way.
            if (messages.nextElement() instanceof Message message) {
                texts.add(text(message));
            }
        }
        browser.close();
        return texts;
    }
}
