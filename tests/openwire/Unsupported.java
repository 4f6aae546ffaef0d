import java.util.Map;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Session;

/** Features that must fail until plaitmq has them. */
public final class Unsupported {
    private static final Map<String, Check.Action> FEATURES = Map.of(
            "transactions", () -> {
                Session session = Jms.connect("").createSession(true, Session.SESSION_TRANSACTED);
                session.createProducer(Jms.QUEUE).send(session.createTextMessage("in a transaction"));
                session.commit();
            },
            "selectors", () -> Jms.session().createConsumer(Jms.QUEUE, "colour = 'red'"),
            "durable subscribers", () -> {
                Session session = Jms.session("jms.clientID=durable", Session.AUTO_ACKNOWLEDGE);
                session.createDurableSubscriber(session.createTopic(Check.NAME), "subscription");
            },
            "browsers", () -> Jms.session().createBrowser(Jms.QUEUE).getEnumeration(),
            "temporary queues", () -> Jms.session().createTemporaryQueue(),
            "temporary topics", () -> Jms.session().createTemporaryTopic(),
            "scheduled messages", () -> {
                Session session = Jms.session();
                Message message = session.createTextMessage("scheduled");
                message.setLongProperty("AMQ_SCHEDULED_DELAY", 1000);
                session.createProducer(Jms.QUEUE).send(message);
            });

    public void eachIsRefused() throws JMSException {
        Check.eachFails(FEATURES, JMSException.class);
        Check.that(Jms.drain().isEmpty(), "a refused message was stored");
    }
}
