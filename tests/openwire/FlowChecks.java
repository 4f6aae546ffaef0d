import java.util.List;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;

/** Prefetch and producer windows. */
public final class FlowChecks {
    public void prefetchLimitsWhatAConsumerHolds() throws Exception {
        Jms.fill(10);
        Jms.awaitPrefetched(consumer(3, Session.AUTO_ACKNOWLEDGE), 3);
        Check.equal(Check.numbers(3, 10), Jms.drain());
    }

    public void clientAcknowledgeMayReceiveBeyondItsPrefetch() throws JMSException {
        Jms.fill(30);
        Check.equal(Check.numbers(0, 30), Jms.take(consumer(4, Session.CLIENT_ACKNOWLEDGE), 30));
    }

    public void zeroPrefetchTakesOneMessageAtATime() throws JMSException {
        Jms.fill(4);
        MessageConsumer consumer = consumer(0, Session.AUTO_ACKNOWLEDGE);
        Check.equal(List.of("0", "1"), Jms.take(consumer, 2));
        Check.equal(List.of("2", "3"), Jms.drain());
    }

    public void zeroPrefetchIsToldWhenNothingCame() throws JMSException {
        MessageConsumer consumer = consumer(0, Session.AUTO_ACKNOWLEDGE);
        Check.equal(null, consumer.receiveNoWait());
        Check.equal(null, consumer.receive(200));
        Jms.fill(1);
        Check.equal("0", Jms.label(consumer.receive()));
    }

    public void asynchronousPersistentSendsOutrunTheirWindow() throws JMSException {
        sendThroughWindow(DeliveryMode.PERSISTENT);
    }

    public void nonPersistentSendsOutrunTheirWindow() throws JMSException {
        sendThroughWindow(DeliveryMode.NON_PERSISTENT);
    }

    public void topicSubscriberOutrunsItsPrefetch() throws JMSException {
        Session session = Jms.session("jms.prefetchPolicy.all=4", Session.DUPS_OK_ACKNOWLEDGE);
        MessageConsumer subscriber = session.createConsumer(session.createTopic(Check.NAME));
        Jms.send(session, session.createTopic(Check.NAME), Check.numbers(0, 50));
        Check.equal(Check.numbers(0, 50), Jms.take(subscriber, 50));
    }

    private static void sendThroughWindow(int deliveryMode) throws JMSException {
        Session session = Jms.session("jms.useAsyncSend=true&jms.producerWindowSize=8192", Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(Jms.QUEUE);
        producer.setDeliveryMode(deliveryMode);
        List<String> texts = Check.numbers(0, 500).stream().map(number -> number.repeat(100)).toList();
        for (String text : texts) {
            producer.send(session.createTextMessage(text));
        }
        Check.equal(texts, Jms.take(session.createConsumer(Jms.QUEUE), texts.size()));
    }

    private static MessageConsumer consumer(int prefetch, int mode) throws JMSException {
        return Jms.session("jms.prefetchPolicy.all=" + prefetch, mode).createConsumer(Jms.QUEUE);
    }
}
