import static java.nio.charset.StandardCharsets.UTF_8;

import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageListener;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;

/** ActiveMQ's client with its default settings, and a connection for each sender and receiver. */
final class JmsProtocol implements Protocol {
    private static final String SUBSCRIPTION = "load";

    private final Options options;
    private final ActiveMQConnectionFactory factory;

    JmsProtocol(Options options) {
        this.options = options;
        factory = new ActiveMQConnectionFactory("tcp://" + options.host() + ":" + options.openwirePort());
    }

    @Override
    public Sender sender(int index, Window window) throws JMSException {
        return new JmsSender(window);
    }

    @Override
    public AutoCloseable receiver(int index, Inbox inbox) throws JMSException {
        boolean durable = options.topic() && options.persistent();
        Connection connection = connect();
        if (durable) {
            connection.setClientID(options.name() + "-" + index);
        }
        Session session = connection.createSession(
                false, options.ackEvery() > 1 ? Session.CLIENT_ACKNOWLEDGE : Session.AUTO_ACKNOWLEDGE);
        String selector = options.split().equals("selectors") ? "shard = " + index : null;
        MessageConsumer consumer = durable
                ? session.createDurableSubscriber(session.createTopic(options.name()), SUBSCRIPTION, selector, false)
                : session.createConsumer(destination(session), selector);
        consumer.setMessageListener(new Listener(inbox));
        connection.start();
        return () -> {
            consumer.close();
            if (durable) {
                session.unsubscribe(SUBSCRIPTION);
            }
            close(connection);
        };
    }

    private Connection connect() throws JMSException {
        Connection connection = factory.createConnection();
        connection.setExceptionListener(Load::fail);
        return connection;
    }

    private static void close(Connection connection) throws JMSException {
        // The broker may hang up first, which the client reports as a failure.
        connection.setExceptionListener(null);
        connection.close();
    }

    private Destination destination(Session session) throws JMSException {
        return options.topic() ? session.createTopic(options.name()) : session.createQueue(options.name());
    }

    private final class JmsSender implements Sender, AsyncCallback {
        private final Window window;
        private final Connection connection;
        private final Session session;
        private final ActiveMQMessageProducer producer;

        JmsSender(Window window) throws JMSException {
            this.window = window;
            connection = connect();
            boolean transacted = options.batch() > 1;
            session = connection.createSession(
                    transacted, transacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
            producer = (ActiveMQMessageProducer) session.createProducer(destination(session));
            producer.setDeliveryMode(options.persistent() ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
        }

        @Override
        public void send(byte[] body, int key) throws Exception {
            Message message = session.createTextMessage(new String(body, UTF_8));
            if (options.split().equals("selectors")) {
                message.setIntProperty("shard", key);
            } else if (options.split().equals("groups")) {
                message.setStringProperty("JMSXGroupID", "group-" + key);
            }
            if (options.window() > 1) {
                window.awaitRoom();
                producer.send(message, this);
            } else {
                producer.send(message);
            }
        }

        @Override
        public void flush() throws JMSException {
            if (options.batch() > 1) {
                session.commit();
            }
        }

        @Override
        public void close() throws JMSException {
            JmsProtocol.close(connection);
        }

        @Override
        public void onSuccess() {
            window.confirm(1);
        }

        @Override
        public void onException(JMSException error) {
            Load.fail(error);
        }
    }

    private final class Listener implements MessageListener {
        private final Inbox inbox;
        private long received;

        Listener(Inbox inbox) {
            this.inbox = inbox;
        }

        @Override
        public void onMessage(Message message) {
            try {
                byte[] body = body(message);
                if (options.ackEvery() > 1 && ++received % options.ackEvery() == 0) {
                    message.acknowledge();
                }
                inbox.accept(0, body);
            } catch (JMSException | RuntimeException error) {
                Load.fail(error);
            }
        }

        private byte[] body(Message message) throws JMSException {
            if (message instanceof TextMessage text) {
                return text.getText().getBytes(UTF_8);
            }
            BytesMessage bytes = (BytesMessage) message;
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            return body;
        }
    }
}
