import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends twenty text messages. Arguments: HOST:PORT, "queue" or "topic", the destination's name. */
public final class JmsSend {
    private JmsSend() {}

    public static void main(String[] args) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory("tcp://" + args[0]).createConnection();
        try {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Destination destination =
                    args[1].equals("topic") ? session.createTopic(args[2]) : session.createQueue(args[2]);
            MessageProducer producer = session.createProducer(destination);
            for (int i = 0; i < 20; i++) {
                producer.send(session.createTextMessage("test" + i));
                System.out.println("sent test" + i);
            }
        } finally {
            connection.close();
        }
    }
}
