import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.jms.InvalidSelectorException;
import javax.jms.JMSException;
import javax.jms.Session;
import javax.jms.Topic;
import org.apache.activemq.command.ActiveMQTopic;

/** What plaitmq refuses, rather than accept and ignore. */
public final class RefusalChecks {
    private final Session session = Jms.session();

    public RefusalChecks() throws JMSException {}

    @PlaitmqOnly("ActiveMQ evaluates XPath")
    public void xpathSelectorIsRefused() {
        // Newer clients cannot parse it themselves without the broker's jar.
        Check.eachFails(Map.of("XPATH", () -> Jms.subscribeUnchecked(Jms.QUEUE, "XPATH '//order'")),
                InvalidSelectorException.class);
    }

    @PlaitmqOnly("ActiveMQ publishes these advisories")
    public void advisoriesOtherThanOfTemporariesAreRefused() throws JMSException {
        Map<String, Check.Action> subscriptions = new HashMap<>();
        for (String kind : List.of("Connection", "Queue", "Consumer.Queue." + Check.NAME, ">")) {
            subscriptions.put(kind, () -> session.createConsumer(new ActiveMQTopic("ActiveMQ.Advisory." + kind)));
        }
        Check.eachFails(subscriptions, JMSException.class);
        Jms.roundTrip(session);
    }

    @PlaitmqOnly("ActiveMQ's scheduler takes commands on this topic")
    public void schedulerManagementIsRefused() throws JMSException {
        Topic management = new ActiveMQTopic("ActiveMQ.Scheduler.Management");
        Map<String, String> browse = Map.of("AMQ_SCHEDULER_ACTION", "BROWSE");
        Check.eachFails(Map.of("browse", () -> Jms.send(session, management, "", browse)), JMSException.class);
        Jms.roundTrip(session);
    }
}
