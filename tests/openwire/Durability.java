import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TextMessage;

/** The steps of test_durability.py. A message's lane is its priority. */
public final class Durability {
    private final Connection connection;
    private final Session session;

    public Durability() throws JMSException {
        // Otherwise the client sorts what it has prefetched, and hides the broker's order.
        connection = Jms.connect("jms.messagePrioritySupported=false");
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    public void send(String count) throws JMSException {
        var producer = session.createProducer(Jms.QUEUE);
        for (int number = 0; number < Integer.parseInt(count); number++) {
            producer.send(session.createTextMessage("" + number), DeliveryMode.PERSISTENT, number % 4, 0);
            System.out.println("confirmed " + number);
        }
    }

    public void sendTransient() throws JMSException {
        session.createProducer(Jms.QUEUE).send(session.createTextMessage("0"), DeliveryMode.NON_PERSISTENT, 0, 0);
        connection.close();
    }

    public void take(String count) throws JMSException {
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        for (int i = 0; i < Integer.parseInt(count); i++) {
            print((TextMessage) Jms.receive(consumer));
        }
        connection.close();
    }

    public void drain() throws JMSException {
        session.createProducer(Jms.QUEUE).send(session.createTextMessage(Jms.END), DeliveryMode.PERSISTENT, 0, 0);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        TextMessage message = (TextMessage) Jms.receive(consumer);
        while (!message.getText().equals(Jms.END)) {
            print(message);
            message = (TextMessage) Jms.receive(consumer);
        }
    }

    private static void print(TextMessage message) throws JMSException {
        System.out.println("received " + message.getJMSPriority() + " " + message.getText());
    }
}
