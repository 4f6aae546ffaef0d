import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;

/** Messages reach a consumer as they were sent. */
public final class MessageChecks {
    private static final Map<String, Object> VALUES = Map.of(
            "boolean", true, "byte", (byte) -1, "short", (short) 2, "int", 3, "long", 1L << 40,
            "float", 1.5f, "double", 2.5, "string", "消息", "longString", "x".repeat(10_000));

    private Session session;
    private MessageConsumer consumer;

    public void bodiesOfEveryTypePassThrough() throws JMSException {
        open("");
        checkBodies();
    }

    public void compressedBodiesPassThrough() throws JMSException {
        open("jms.useCompression=true");
        checkBodies();
    }

    public void looseEncodingWithoutACacheWorks() throws JMSException {
        open("wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false");
        checkBodies();
    }

    public void propertiesOfEveryTypePassThrough() throws JMSException {
        open("");
        Message sent = session.createMessage();
        for (var value : VALUES.entrySet()) {
            sent.setObjectProperty(value.getKey(), value.getValue());
        }
        Message received = roundTrip(sent);
        for (var value : VALUES.entrySet()) {
            Check.equal(value.getValue(), received.getObjectProperty(value.getKey()));
        }
    }

    public void headersPassThrough() throws JMSException {
        open("");
        Message sent = session.createMessage();
        sent.setJMSCorrelationID("消息 \uD83D\uDE00");
        sent.setJMSType("type");
        sent.setJMSReplyTo(session.createTopic("replies"));
        session.createProducer(null).send(Jms.QUEUE, sent, DeliveryMode.NON_PERSISTENT, 7, 0);
        Check.equal(headers(sent), headers(Jms.receive(consumer)));
    }

    public void messageCrossesToAndFromTheNewestWireVersion() throws JMSException {
        open("");
        Session newest = Jms.start(new ActiveMQConnectionFactory("tcp://" + Check.ADDRESS).createConnection())
                .createSession(false, Session.AUTO_ACKNOWLEDGE);
        Message sent = Jms.send(newest, Jms.QUEUE, "there", VALUES);
        Message received = Jms.receive(consumer);
        Check.equal(sent.getJMSMessageID(), received.getJMSMessageID());
        Check.equal(VALUES.get("string"), received.getStringProperty("string"));

        sent = Jms.send(session, Jms.queue("back"), "back");
        received = Jms.receive(newest.createConsumer(Jms.queue("back")));
        Check.equal(sent.getJMSMessageID(), received.getJMSMessageID());
        Check.equal("back", Jms.text(received));
    }

    public void brokerStampsWhenAMessageCameAndWent() throws JMSException {
        open("");
        ActiveMQMessage message = (ActiveMQMessage) roundTrip(session.createMessage());
        List<Long> times = List.of(message.getJMSTimestamp(), message.getBrokerInTime(), message.getBrokerOutTime(),
                System.currentTimeMillis());
        Check.equal(times.stream().sorted().toList(), times);
    }

    private void open(String options) throws JMSException {
        session = Jms.session(options, Session.AUTO_ACKNOWLEDGE);
        consumer = session.createConsumer(Jms.QUEUE);
    }

    private Message roundTrip(Message message) throws JMSException {
        session.createProducer(Jms.QUEUE).send(message);
        Message received = Jms.receive(consumer);
        Check.equal(message.getClass(), received.getClass());
        return received;
    }

    private void checkBodies() throws JMSException {
        for (String text : new String[] {null, "", "消息 \0 \uD83D\uDE00"}) {
            Check.equal(text, ((TextMessage) roundTrip(session.createTextMessage(text))).getText());
        }

        byte[] sent = new byte[2_000_000];
        new Random(1).nextBytes(sent);
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(sent);
        byte[] received = new byte[sent.length];
        ((BytesMessage) roundTrip(bytes)).readBytes(received);
        Check.equal(sent, received);

        MapMessage map = session.createMapMessage();
        StreamMessage stream = session.createStreamMessage();
        for (var value : VALUES.entrySet()) {
            map.setObject(value.getKey(), value.getValue());
            stream.writeObject(value.getValue());
        }
        map = (MapMessage) roundTrip(map);
        stream = (StreamMessage) roundTrip(stream);
        for (var value : VALUES.entrySet()) {
            Check.equal(value.getValue(), map.getObject(value.getKey()));
            Check.equal(value.getValue(), stream.readObject());
        }

        ArrayList<Object> object = new ArrayList<>(VALUES.values());
        Check.equal(object, ((ObjectMessage) roundTrip(session.createObjectMessage(object))).getObject());
    }

    private static List<Object> headers(Message message) throws JMSException {
        return List.of(message.getJMSMessageID(), message.getJMSTimestamp(), message.getJMSDestination(),
                message.getJMSDeliveryMode(), message.getJMSPriority(), message.getJMSExpiration(),
                message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo());
    }
}
