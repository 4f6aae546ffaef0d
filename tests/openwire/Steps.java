import java.util.List;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;

/** The client's part in tests that pytest directs. */
public final class Steps {
    /** Empty strings stand for no credentials. */
    public void logIn(String user, String password) throws JMSException {
        try {
            var factory = Jms.factory("");
            (user.isEmpty() ? factory.createConnection() : factory.createConnection(user, password)).start();
        } catch (JMSSecurityException e) {
            System.out.println("refused " + e.getMessage());
        }
    }

    public void endTopic() throws JMSException {
        Session session = Jms.session();
        Jms.send(session, session.createTopic(Check.NAME), List.of(Jms.END));
    }

    /** Subscribes to the test's queue and topic, and never returns. */
    public void subscribe() throws Exception {
        Session session = Jms.session();
        session.createConsumer(Jms.QUEUE);
        session.createConsumer(session.createTopic(Check.NAME));
        System.out.println("subscribed");
        Thread.currentThread().join();
    }

    /** Sends far more than a socket buffers past the client of `subscribe`, which is not reading. */
    public void overtake() throws JMSException {
        Session session = Jms.session();
        String text = "x".repeat(16_000);
        for (var destination : List.of(session.createTopic(Check.NAME), Jms.QUEUE)) {
            MessageConsumer consumer = session.createConsumer(destination);
            MessageProducer producer = session.createProducer(destination);
            producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
            for (int i = 0; i < 3000; i++) {
                producer.send(session.createTextMessage(text));
            }
            // On the queue, the other consumer may hold its prefetch of 1000.
            Jms.take(consumer, destination == Jms.QUEUE ? 2000 : 3000);
        }
    }
}
