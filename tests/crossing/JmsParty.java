import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.Callable;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** ActiveMQ's client, on one session. */
final class JmsParty implements Party {
    private final String options;
    private Session session;

    /** `options` is the query of the client's URL, with its question mark. */
    JmsParty(String options) {
        this.options = options;
    }

    static Destination queue(String name) {
        return new ActiveMQQueue(name);
    }

    static Destination topic(String name) {
        return new ActiveMQTopic(name);
    }

    static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    static byte[] bytes(Message message) throws JMSException {
        // The length of a compressed body is known only once it has been read.
        byte[] bytes = new byte[1 << 20];
        return Arrays.copyOf(bytes, Math.max(0, ((BytesMessage) message).readBytes(bytes)));
    }

    Connection connect() throws JMSException {
        String url = "tcp://" + System.getProperty("openwire") + options;
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.start();
        return connection;
    }

    Session session() throws JMSException {
        if (session == null) {
            session = connect().createSession(false, Session.AUTO_ACKNOWLEDGE);
        }
        return session;
    }

    Message message(String text, Map<String, Object> properties) throws JMSException {
        Message message = session().createTextMessage(text);
        for (var property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }

    Message message(String text) throws JMSException {
        return message(text, Map.of());
    }

    Message message(byte[] bytes) throws JMSException {
        BytesMessage message = session().createBytesMessage();
        message.writeBytes(bytes);
        return message;
    }

    void send(Destination destination, Message message) throws JMSException {
        session().createProducer(destination).send(message);
    }

    Callable<Message> consume(Destination destination, String selector) throws JMSException {
        MessageConsumer consumer = session().createConsumer(destination, selector);
        return () -> receive(consumer);
    }

    Callable<Message> consume(Destination destination) throws JMSException {
        return consume(destination, null);
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Check.TIMEOUT_MS);
        Check.that(message != null, "timed out waiting for a JMS message");
        return message;
    }

    @Override
    public void publish(String topic, String text, Map<String, Object> properties) throws JMSException {
        send(topic(topic), message(text, properties));
    }

    @Override
    public Callable<Note> notes(String topic) throws JMSException {
        Callable<Message> next = consume(topic(topic));
        return () -> {
            Message message = next.call();
            return new Note(text(message), message.getStringProperty("word"));
        };
    }
}
