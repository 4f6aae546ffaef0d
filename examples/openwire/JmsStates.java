import java.io.IOException;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Queue;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Leaves messages in different states for an operator to look at, until Enter is pressed.
 *
 * <p>Arguments: HOST:PORT and the name of an empty queue.
 */
public final class JmsStates {
    private static final long HOUR_MS = 3_600_000;

    private JmsStates() {}

    public static void main(String[] args) throws JMSException, IOException {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory("tcp://" + args[0]);
        // Each consumer takes only what it asks for, and gives up at the first rollback.
        factory.getPrefetchPolicy().setAll(0);
        factory.getRedeliveryPolicy().setMaximumRedeliveries(0);
        Connection connection = factory.createConnection();
        connection.start();
        Session plain = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
        Session transacted = connection.createSession(true, Session.SESSION_TRANSACTED);
        Queue queue = plain.createQueue(args[1]);

        send(plain, queue, "spent", Map.of());
        transacted.createConsumer(queue).receive();
        transacted.rollback();

        send(plain, queue, "held", Map.of("JMS_BEA_UnitOfOrder", "order-17"));
        send(plain, queue, "behind", Map.of("JMS_BEA_UnitOfOrder", "order-17"));
        plain.createConsumer(queue).receive();

        send(plain, queue, "taken", Map.of());
        transacted.createConsumer(queue).receive();
        send(transacted, queue, "uncommitted", Map.of());

        send(plain, queue, "later", Map.of("JMS_BEA_DeliveryTime", System.currentTimeMillis() + HOUR_MS));
        send(plain, queue, "waiting", Map.of());

        System.out.println("ready; press Enter to stop");
        System.in.read();
        connection.close();
    }

    private static void send(Session session, Queue queue, String text, Map<String, Object> properties)
            throws JMSException {
        Message message = session.createTextMessage(text);
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        session.createProducer(queue).send(message);
    }
}
