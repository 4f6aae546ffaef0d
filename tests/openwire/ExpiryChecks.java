import java.util.List;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Messages with a time to live. */
public final class ExpiryChecks {
    private static final long BRIEF_MS = 150;

    private final Session session = Jms.session();
    private final DeadLetters dead = new DeadLetters();

    public ExpiryChecks() throws JMSException {}

    public void messageWithinItsTimeIsDelivered() throws JMSException {
        Message sent = send(Jms.QUEUE, DeliveryMode.PERSISTENT, 3_600_000);
        Check.equal(sent.getJMSExpiration(), Jms.receive(session.createConsumer(Jms.QUEUE)).getJMSExpiration());
    }

    public void expiredMessageBecomesADeadLetter() throws Exception {
        Message sent = send(Jms.QUEUE, DeliveryMode.PERSISTENT, BRIEF_MS);
        Jms.awaitExpiry(sent);
        Check.equal(List.of(), Jms.browse(session, Jms.QUEUE, null));
        Check.equal(List.of(), Jms.drain());
        expectExpired(sent);
    }

    public void messageThatExpiresInThePrefetchBecomesADeadLetter() throws Exception {
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Message sent = send(Jms.QUEUE, DeliveryMode.PERSISTENT, BRIEF_MS);
        Jms.awaitExpiry(sent);
        Jms.send(session, Jms.QUEUE, Jms.END);
        Check.equal(List.of(), Jms.takeUntilEnd(consumer));
        Jms.close(session);
        Check.equal(List.of(), Jms.drain());
        Check.equal(sent.getJMSMessageID(), dead.next().getJMSMessageID());
        dead.expectNoMore();
    }

    public void messageExpiresInADurableSubscription() throws Exception {
        Session subscriber = Jms.session("jms.clientID=" + Check.NAME);
        subscriber.createDurableSubscriber(Jms.TOPIC, "offline").close();
        Jms.roundTrip(subscriber);
        Message sent = send(Jms.TOPIC, DeliveryMode.PERSISTENT, BRIEF_MS);
        Jms.awaitExpiry(sent);
        Jms.send(session, Jms.TOPIC, Jms.END);
        Check.equal(List.of(), Jms.takeUntilEnd(subscriber.createDurableSubscriber(Jms.TOPIC, "offline")));
        expectExpired(sent);
    }

    public void expiredNonPersistentMessageIsDiscarded() throws Exception {
        Jms.awaitExpiry(send(Jms.QUEUE, DeliveryMode.NON_PERSISTENT, BRIEF_MS));
        Check.equal(List.of(), Jms.drain());
        dead.expectNoMore();
    }

    @PlaitmqOnly("ActiveMQ sweeps a queue without consumers every 30 s")
    public void messageExpiresBeforeALaterTimerFires() throws JMSException {
        Jms.send(session, Jms.QUEUE, "ahead, and lasting");
        Message sent = send(Jms.QUEUE, DeliveryMode.PERSISTENT, BRIEF_MS);
        dead.markEnd(2000);
        expectExpired(sent);
    }

    private Message send(Destination destination, int deliveryMode, long timeToLiveMs) throws JMSException {
        Message message = session.createTextMessage("mortal");
        session.createProducer(destination).send(message, deliveryMode, 4, timeToLiveMs);
        return message;
    }

    private void expectExpired(Message sent) throws JMSException {
        Message letter = dead.next();
        Check.equal("mortal", Jms.text(letter));
        Check.equal(sent.getJMSMessageID(), letter.getJMSMessageID());
        Check.equal(sent.getJMSDestination(), Jms.originalDestination(letter));
        Check.equal(0L, letter.getJMSExpiration());
        Check.equal(sent.getJMSExpiration(), letter.getObjectProperty("originalExpiration"));
        Check.equal("java.lang.Throwable: Message Expired. Expiration:" + sent.getJMSExpiration(),
                letter.getStringProperty(DeadLetters.CAUSE));
    }
}
