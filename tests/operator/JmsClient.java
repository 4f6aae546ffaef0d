import com.alibaba.fastjson.JSONObject;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.Topic;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.XATransactionId;

/** A JMS connection with one session and at most one consumer. */
public final class JmsClient {
    private static final long TIMEOUT_MS = 15_000;

    private final XATransactionId xid = new XATransactionId();
    private final Connection connection;
    private final Session session;
    private MessageConsumer consumer;

    public JmsClient(JSONObject options) throws JMSException, XAException {
        String url = options.getString("url");
        String mode = options.getString("mode");
        if (mode.equals("xa")) {
            connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
            session = ((XAConnection) connection).createXASession();
            xid.setGlobalTransactionId(UUID.randomUUID().toString().getBytes());
            xid.setBranchQualifier(new byte[] {1});
            ((XASession) session).getXAResource().start(xid, XAResource.TMNOFLAGS);
        } else {
            connection = new ActiveMQConnectionFactory(url).createConnection();
            session = connection.createSession(mode.equals("transacted"), Session.CLIENT_ACKNOWLEDGE);
        }
        connection.start();
    }

    public void send(JSONObject options) throws JMSException {
        Message message = compose(options.get("body"));
        for (Map.Entry<String, Object> property : options.getJSONObject("properties").entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        MessageProducer producer = session.createProducer(destination(options));
        producer.send(message, DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, options.getLongValue("ttl_ms"));
        producer.close();
    }

    /** A subscription to a topic is durable. */
    public void consume(JSONObject options) throws JMSException {
        ActiveMQDestination source = destination(options);
        consumer = source instanceof Topic topic
                ? session.createDurableSubscriber(topic, "subscription")
                : session.createConsumer(source, options.getString("selector"));
    }

    public Map<String, Object> receive() throws Exception {
        ActiveMQMessage message = (ActiveMQMessage) consumer.receive(TIMEOUT_MS);
        if (message == null) {
            throw new IllegalStateException("no message came");
        }
        Map<String, Object> fields = new HashMap<>();
        fields.put("body", message instanceof TextMessage text ? text.getText() : null);
        fields.put("id", message.getJMSMessageID());
        fields.put("destination", message.getJMSDestination().toString());
        Map<String, String> properties = new HashMap<>();
        for (String name : message.getProperties().keySet()) {
            properties.put(name, message.getStringProperty(name));
        }
        fields.put("properties", properties);
        return fields;
    }

    public int browse(JSONObject options) throws JMSException {
        Enumeration<?> messages = session.createBrowser(session.createQueue(options.getString("name")))
                .getEnumeration();
        int count = 0;
        while (messages.hasMoreElements() && messages.nextElement() != null) {
            count++;
        }
        return count;
    }

    public void commit() throws JMSException {
        session.commit();
    }

    public void rollback() throws JMSException {
        session.rollback();
    }

    public void prepare() throws XAException {
        XAResource resource = ((XASession) session).getXAResource();
        resource.end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);
    }

    public void close() throws JMSException {
        connection.close();
    }

    private Message compose(Object body) throws JMSException {
        if (body instanceof JSONObject entries) {
            MapMessage message = session.createMapMessage();
            for (Map.Entry<String, Object> entry : entries.entrySet()) {
                message.setObject(entry.getKey(), entry.getValue());
            }
            return message;
        } else if (body instanceof List<?> items) {
            return session.createObjectMessage(new ArrayList<>(items));
        }
        return session.createTextMessage((String) body);
    }

    private static ActiveMQDestination destination(JSONObject options) {
        return ActiveMQDestination.createDestination(options.getString("name"), ActiveMQDestination.QUEUE_TYPE);
    }
}
