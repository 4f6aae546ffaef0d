import java.util.UUID;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.remoting.support.RemoteInvocation;

/**
 * Publishes calls of updateStock to the topic distribution.product.
 *
 * <p>Arguments: HOST:PORT, how many, and optionally their time to live in milliseconds.
 */
public final class SpringPublish {
    private SpringPublish() {}

    public static void main(String[] args) throws JMSException {
        var factory = new SingleConnectionFactory(new ActiveMQConnectionFactory("tcp://" + args[0]));
        JmsTemplate template = new JmsTemplate(factory);
        template.setPubSubDomain(true);
        template.setExplicitQosEnabled(true);
        template.setTimeToLive(args.length > 2 ? Long.parseLong(args[2]) : 0);
        RemoteInvocation call = new RemoteInvocation(
                "updateStock", new Class<?>[] {long.class, int.class}, new Object[] {1_200_839_005L, 75});
        try {
            template.execute("distribution.product", (session, producer) -> {
                for (int i = 0; i < Integer.parseInt(args[1]); i++) {
                    Message message = session.createObjectMessage(call);
                    message.setJMSCorrelationID(UUID.randomUUID().toString());
                    producer.send(message, DeliveryMode.PERSISTENT, template.getPriority(), template.getTimeToLive());
                    System.out.println("sent id=" + message.getJMSMessageID()
                            + "\ttimestamp=" + message.getJMSTimestamp()
                            + "\tcorrelationId=" + message.getJMSCorrelationID()
                            + "\texpiration=" + message.getJMSExpiration());
                }
                return null;
            });
        } finally {
            factory.destroy();
        }
    }
}
