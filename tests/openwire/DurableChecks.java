import java.util.List;
import java.util.Map;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.Topic;

/** Durable subscriptions. */
public final class DurableChecks {
    private static final String SUBSCRIPTION = "subscription";

    private Session session = identified("", Session.AUTO_ACKNOWLEDGE);

    public DurableChecks() throws JMSException {}

    public void backlogWaitsForTheSubscriber() throws JMSException {
        publish("too early");
        subscribeAndLeave(Jms.TOPIC, null);
        publish("0", "1");
        Check.equal(List.of("0", "1"), backlog(Jms.TOPIC, null));
        Check.equal(List.of(), backlog(Jms.TOPIC, null));
    }

    public void unacknowledgedMessagesComeBack() throws JMSException {
        Jms.close(session);
        session = identified("", Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer subscriber = session.createDurableSubscriber(Jms.TOPIC, SUBSCRIPTION);
        publish("0", "1");
        Jms.receive(subscriber).acknowledge();
        Jms.receive(subscriber);
        reconnect();
        Check.equal(List.of("1*"), backlog(Jms.TOPIC, null));
    }

    public void eachClientIdAndNameHasItsOwnCopy() throws JMSException {
        Session other = identified("other", Session.AUTO_ACKNOWLEDGE);
        List<MessageConsumer> subscribers = List.of(session.createDurableSubscriber(Jms.TOPIC, "a"),
                session.createDurableSubscriber(Jms.TOPIC, "b"), other.createDurableSubscriber(Jms.TOPIC, "a"));
        publish("0", "1", Jms.END);
        for (MessageConsumer subscriber : subscribers) {
            Check.equal(List.of("0", "1"), Jms.takeUntilEnd(subscriber));
        }
    }

    public void subscriptionItsSelectorAndItsBacklogSurviveACrash() throws Exception {
        subscribeAndLeave(Jms.TOPIC, "text <> 'unwanted'");
        publish("0", "unwanted");
        CheckRunner.crashBroker();
        publish("unwanted", "1");
        session = identified("", Session.AUTO_ACKNOWLEDGE);
        Check.equal(List.of("0", "1"), Jms.unstarred(backlog(Jms.TOPIC, "text <> 'unwanted'")));
    }

    public void restartBringsBackNeitherConsumedMessagesNorEndedSubscriptions() throws Exception {
        session.createDurableSubscriber(Jms.TOPIC, "ended").close();
        subscribeAndLeave(Jms.TOPIC, null);
        publish("0");
        Check.equal(List.of("0"), backlog(Jms.TOPIC, null));
        session.unsubscribe("ended");
        CheckRunner.restartBroker();
        session = identified("", Session.AUTO_ACKNOWLEDGE);
        Check.equal(List.of(), backlog(Jms.TOPIC, null));
        Check.eachFails(Map.of("again", () -> session.unsubscribe("ended")), InvalidDestinationException.class);
    }

    public void wildcardSubscriptionCollectsFromNewTopics() throws JMSException {
        subscribeAndLeave(Jms.topic("*"), null);
        Jms.send(session, Jms.topic("a"), "a");
        Jms.send(session, Jms.topic("a.b"), "too deep");
        Message message = Jms.receive(session.createDurableSubscriber(Jms.topic("*"), SUBSCRIPTION));
        Check.equal(Jms.topic("a"), message.getJMSDestination());
    }

    public void anotherSelectorDiscardsTheBacklog() throws JMSException {
        subscribeAndLeave(Jms.TOPIC, "text <> 'a'");
        publish("0");
        Check.equal(List.of(), backlog(Jms.TOPIC, "text <> 'b'"));
        publish("a", "b");
        Check.equal(List.of("a"), backlog(Jms.TOPIC, "text <> 'b'"));
    }

    public void anotherTopicDiscardsTheBacklog() throws JMSException {
        subscribeAndLeave(Jms.TOPIC, null);
        publish("0");
        subscribeAndLeave(Jms.topic("new"), null);
        publish("1");
        Check.equal(List.of(), backlog(Jms.topic("new"), null));
    }

    public void unsubscribingDiscardsTheBacklog() throws JMSException {
        subscribeAndLeave(Jms.TOPIC, null);
        publish("0");
        session.unsubscribe(SUBSCRIPTION);
        publish("1");
        Check.equal(List.of(), backlog(Jms.TOPIC, null));
    }

    public void unknownSubscriptionCannotBeEnded() {
        Check.eachFails(Map.of("unsubscribe", () -> session.unsubscribe("unknown")), InvalidDestinationException.class);
    }

    public void activeSubscriptionCanBeNeitherEndedNorShared() throws JMSException {
        MessageConsumer subscriber = session.createDurableSubscriber(Jms.TOPIC, SUBSCRIPTION);
        Check.eachFails(Map.of(
                "unsubscribe", () -> session.unsubscribe(SUBSCRIPTION),
                "subscribe again", () -> session.createDurableSubscriber(Jms.TOPIC, SUBSCRIPTION)), JMSException.class);
        publish("0");
        Check.equal(List.of("0"), Jms.take(subscriber, 1));
    }

    public void noLocalLeavesOutTheConnectionsOwnMessages() throws JMSException {
        MessageConsumer subscriber = session.createDurableSubscriber(Jms.TOPIC, SUBSCRIPTION, null, true);
        Jms.send(session, Jms.TOPIC, "own");
        publish("foreign", Jms.END);
        Check.equal(List.of("foreign"), Jms.takeUntilEnd(subscriber));
    }

    private void subscribeAndLeave(Topic topic, String selector) throws JMSException {
        session.createDurableSubscriber(topic, SUBSCRIPTION, selector, false);
        reconnect();
    }

    /** Subscribes, takes all that there is, and leaves. */
    private List<String> backlog(Topic topic, String selector) throws JMSException {
        MessageConsumer subscriber = session.createDurableSubscriber(topic, SUBSCRIPTION, selector, false);
        Jms.send(session, topic, Jms.END, Map.of("text", Jms.END));
        List<String> labels = Jms.takeUntilEnd(subscriber);
        reconnect();
        return labels;
    }

    private void reconnect() throws JMSException {
        Jms.close(session);
        session = identified("", Session.AUTO_ACKNOWLEDGE);
    }

    private static void publish(String... texts) throws JMSException {
        Session publisher = Jms.session();
        for (String text : texts) {
            Jms.send(publisher, Jms.TOPIC, text, Map.of("text", text));
        }
    }

    private static Session identified(String suffix, int mode) throws JMSException {
        return Jms.session("jms.clientID=" + Check.NAME + suffix, mode);
    }
}
