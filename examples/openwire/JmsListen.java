import java.io.IOException;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Prints text messages until Enter is pressed.
 *
 * <p>Arguments: HOST:PORT, "queue" or "topic", the destination's name.
 */
public final class JmsListen {
    private JmsListen() {}

    public static void main(String[] args) throws JMSException, IOException {
        Connection connection = new ActiveMQConnectionFactory("tcp://" + args[0]).createConnection();
        try {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Destination destination =
                    args[1].equals("topic") ? session.createTopic(args[2]) : session.createQueue(args[2]);
            session.createConsumer(destination).setMessageListener(JmsListen::print);
            System.out.println("listening; press Enter to stop");
            connection.start();
            System.in.read();
        } finally {
            connection.close();
        }
    }

    private static void print(Message message) {
        try {
            System.out.println("received " + ((TextMessage) message).getText());
        } catch (JMSException e) {
            throw new IllegalStateException(e);
        }
    }
}
