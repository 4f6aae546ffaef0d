import java.io.IOException;
import java.util.Enumeration;
import java.util.List;
import java.util.StringJoiner;
import javax.jms.JMSException;
import javax.jms.ObjectMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.jms.listener.SimpleMessageListenerContainer;
import org.springframework.remoting.support.RemoteInvocation;

/**
 * Consumes ActiveMQ.DLQ until Enter is pressed, and prints what each message was and why it died.
 *
 * <p>Argument: HOST:PORT.
 */
public final class SpringDeadLetters {
    private SpringDeadLetters() {}

    public static void main(String[] args) throws IOException {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory("tcp://" + args[0]);
        factory.setTrustedPackages(List.of("java.lang", RemoteInvocation.class.getPackageName()));

        SimpleMessageListenerContainer container = new SimpleMessageListenerContainer();
        container.setConnectionFactory(factory);
        container.setDestinationName("ActiveMQ.DLQ");
        container.setConcurrentConsumers(5);
        SessionAwareMessageListener<ActiveMQMessage> listener = (message, session) -> print(message);
        container.setMessageListener(listener);
        container.afterPropertiesSet();
        container.start();
        System.out.println("listening; press Enter to stop");
        System.in.read();
        container.shutdown();
    }

    private static void print(ActiveMQMessage message) throws JMSException {
        StringJoiner line = new StringJoiner("\t", "dead ", "")
                .add("id=" + message.getJMSMessageID())
                .add("class=" + message.getClass().getSimpleName())
                .add("timestamp=" + message.getJMSTimestamp())
                .add("correlationId=" + message.getJMSCorrelationID())
                .add("destination=" + message.getJMSDestination())
                .add("originalDestination=" + message.getOriginalDestination())
                .add("brokerIn=" + message.getBrokerInTime())
                .add("brokerOut=" + message.getBrokerOutTime());
        for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements();) {
            String name = (String) names.nextElement();
            line.add(name + "=" + message.getStringProperty(name));
        }
        if (message instanceof ObjectMessage object && object.getObject() instanceof RemoteInvocation call) {
            line.add("call=" + describe(call));
        }
        System.out.println(line);
    }

    private static String describe(RemoteInvocation call) {
        StringJoiner text = new StringJoiner(", ", call.getMethodName() + "(", ")");
        for (int i = 0; i < call.getArguments().length; i++) {
            text.add(call.getParameterTypes()[i].getName() + " " + call.getArguments()[i]);
        }
        return text.toString();
    }
}
