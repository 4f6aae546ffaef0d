import java.io.IOException;
import java.util.concurrent.CountDownLatch;
import javax.jms.Message;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.jms.listener.SimpleMessageListenerContainer;

/**
 * Subscribes to distribution.product, well or badly, until Enter is pressed.
 *
 * <p>Arguments: HOST:PORT and a behaviour. "work", "throw" and "roll-back" share one durable subscription. "stall"
 * subscribes only while it runs, and never finishes its first message.
 */
public final class SpringListen {
    private static final CountDownLatch STOPPING = new CountDownLatch(1);

    private SpringListen() {}

    public static void main(String[] args) throws IOException {
        String behaviour = args[1];
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory("tcp://" + args[0]);
        factory.getPrefetchPolicy().setAll(10);
        factory.getRedeliveryPolicy().setMaximumRedeliveries(2);
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(100);
        factory.getRedeliveryPolicy().setRedeliveryDelay(100);

        SimpleMessageListenerContainer container = new SimpleMessageListenerContainer();
        container.setConnectionFactory(factory);
        container.setPubSubDomain(true);
        container.setDestinationName("distribution.product");
        // With automatic acknowledgement Spring would swallow the exception, and the message with it.
        container.setSessionAcknowledgeMode(Session.CLIENT_ACKNOWLEDGE);
        container.setSessionTransacted(behaviour.equals("roll-back"));
        if (!behaviour.equals("stall")) {
            container.setClientId("warehouse");
            container.setDurableSubscriptionName("stock");
        }
        container.setMessageListener(listener(behaviour));
        container.setErrorHandler(error -> System.out.println("failed: " + error.getMessage()));
        container.afterPropertiesSet();
        container.start();
        System.out.println("listening; press Enter to stop");
        System.in.read();
        STOPPING.countDown();
        container.shutdown();
    }

    private static SessionAwareMessageListener<Message> listener(String behaviour) {
        Runnable reaction = switch (behaviour) {
            case "work" -> () -> System.out.println("stock updated");
            case "stall" -> SpringListen::stall;
            case "throw", "roll-back" -> () -> {
                throw new IllegalStateException("the stock database is down");
            };
            default -> throw new IllegalArgumentException("choose work, throw, roll-back or stall");
        };
        return (message, session) -> {
            System.out.println("called for " + message.getJMSMessageID());
            reaction.run();
        };
    }

    private static void stall() {
        try {
            STOPPING.await();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
