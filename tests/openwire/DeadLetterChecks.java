import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.Topic;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** Messages that consumers give up on, under the default policy. */
public final class DeadLetterChecks {
    private final Session session = Jms.session();

    public DeadLetterChecks() throws JMSException {}

    public void deadLetterKeepsWhatTheSenderGaveIt() throws Exception {
        Message sent = Jms.message(session, "body", Map.of("size", 3L, "JMSXGroupID", "group"));
        sent.setJMSCorrelationID("correlation");
        sent.setJMSType("type");
        sent.setJMSReplyTo(Jms.TOPIC);
        session.createProducer(Jms.QUEUE).send(sent, DeliveryMode.PERSISTENT, 7, 3_600_000);
        DeadLetters.poisonNext(Jms.QUEUE);

        Message letter = new DeadLetters().next();
        Check.equal(lasting(sent), lasting(letter));
        Check.equal(sent.getJMSExpiration(), letter.getObjectProperty("originalExpiration"));
        Check.equal(0L, letter.getJMSExpiration());
        Check.equal(List.of(), Jms.drain());
    }

    public void deadLetterSaysWhereAndWhyItDied() throws Exception {
        Jms.fill(1);
        DeadLetters.poisonNext(Jms.QUEUE);

        ActiveMQMessage letter = (ActiveMQMessage) new DeadLetters().next();
        Check.equal(DeadLetters.SHARED, letter.getJMSDestination());
        Check.equal(Jms.QUEUE, letter.getOriginalDestination());
        Check.equal(Set.of("originalExpiration", DeadLetters.CAUSE), letter.getProperties().keySet());
        Check.equal(0L, letter.getObjectProperty("originalExpiration"));
        String cause = letter.getStringProperty(DeadLetters.CAUSE);
        Check.that(cause.matches("java.lang.Throwable: .* redelivery policy limit:RedeliveryPolicy .*"), cause);
        Check.equal(0, letter.getRedeliveryCounter());
        Check.equal(DeliveryMode.PERSISTENT, letter.getJMSDeliveryMode());
        Check.that(letter.getBrokerInTime() >= letter.getJMSTimestamp(), "no time of arrival");
        Check.that(letter.getBrokerOutTime() >= letter.getBrokerInTime(), "no time of departure");
    }

    public void deadLetterNamesTheTransactionThatSentIt() throws Exception {
        Session sender = Jms.session("", Session.SESSION_TRANSACTED);
        Jms.send(sender, Jms.QUEUE, "0");
        Object transaction = ((ActiveMQSession) sender).getTransactionContext().getTransactionId();
        sender.commit();
        DeadLetters.poisonNext(Jms.QUEUE);

        ActiveMQMessage letter = (ActiveMQMessage) new DeadLetters().next();
        Check.equal(transaction, letter.getOriginalTransactionId());
        Check.equal(null, letter.getTransactionId());
    }

    public void listenerThatThrowsGetsSevenDeliveries() throws Exception {
        List<String> deliveries = new CopyOnWriteArrayList<>();
        Jms.fill(1);
        Jms.session(Jms.REDELIVER_AT_ONCE).createConsumer(Jms.QUEUE).setMessageListener(message -> {
            deliveries.add("" + ((ActiveMQMessage) message).getRedeliveryCounter());
            throw new IllegalStateException("out of stock");
        });
        String cause = new DeadLetters().next().getStringProperty(DeadLetters.CAUSE);
        Check.that(cause.contains("out of stock"), cause);
        Check.equal(Check.numbers(0, 7), deliveries);
    }

    public void poisonTakesTheWholeTransaction() throws Exception {
        Jms.fill(4);
        Session impatient = DeadLetters.impatientSession();
        MessageConsumer consumer = impatient.createConsumer(Jms.QUEUE);
        Jms.take(consumer, 2);
        DeadLetters.poison(impatient, consumer);
        Check.equal(List.of("3"), Jms.take(consumer, 1));
        DeadLetters dead = new DeadLetters();
        Check.equal(List.of("0", "1", "2"), dead.take(3));
        dead.expectNoMore();
    }

    public void brokerSetsNoLimitOfItsOwn() throws Exception {
        Jms.fill(1);
        for (int count = 1; count <= 25; count++) {
            Session holder = Jms.session("jms.redeliveryPolicy.maximumRedeliveries=-1", Session.CLIENT_ACKNOWLEDGE);
            Check.equal(count, Jms.receive(holder.createConsumer(Jms.QUEUE)).getIntProperty("JMSXDeliveryCount"));
            Jms.close(holder);
        }
        new DeadLetters().expectNoMore();
    }

    public void durableSubscribersDeadLetterNamesTheTopic() throws Exception {
        Session impatient = DeadLetters.impatientSession();
        MessageConsumer subscriber = impatient.createDurableSubscriber(Jms.TOPIC, "failing");
        Jms.send(session, Jms.TOPIC, "0");
        DeadLetters.poison(impatient, subscriber);
        Check.equal(Jms.TOPIC, Jms.originalDestination(new DeadLetters().next()));
    }

    public void deadLetterSurvivesACrash() throws Exception {
        String id = Jms.send(session, Jms.QUEUE, "0").getJMSMessageID();
        DeadLetters.poisonNext(Jms.QUEUE);
        awaitDeadLetter(id);
        // The answer to a persistent send means that all before it is on disk too.
        Jms.send(session, Jms.queue("flush"), "0");
        CheckRunner.crashBroker();
        DeadLetters dead = new DeadLetters();
        Message letter = dead.next();
        Check.equal(id, letter.getJMSMessageID());
        Check.that(letter.propertyExists(DeadLetters.CAUSE), "the cause is lost");
        Check.equal(List.of(), Jms.drain());
        dead.expectNoMore();
    }

    @PlaitmqOnly("ActiveMQ drops it")
    public void nonPersistentMessageBecomesAPersistentDeadLetter() throws Exception {
        session.createProducer(Jms.QUEUE).send(session.createTextMessage("0"), DeliveryMode.NON_PERSISTENT, 4, 0);
        DeadLetters.poisonNext(Jms.QUEUE);
        Message letter = new DeadLetters().next();
        Check.equal(DeliveryMode.PERSISTENT, letter.getJMSDeliveryMode());
        Check.equal("NON_PERSISTENT", letter.getStringProperty("originalDeliveryMode"));
    }

    @PlaitmqOnly("ActiveMQ drops it")
    public void nonDurableSubscriberMakesADeadLetter() throws Exception {
        Session impatient = DeadLetters.impatientSession();
        MessageConsumer subscriber = impatient.createConsumer(Jms.TOPIC);
        Jms.send(session, Jms.TOPIC, "0");
        DeadLetters.poison(impatient, subscriber);
        Jms.close(impatient);
        Check.equal(Jms.TOPIC, Jms.originalDestination(new DeadLetters().next()));
    }

    @PlaitmqOnly("ActiveMQ drops the second")
    public void eachDurableSubscriberMakesItsOwnDeadLetter() throws Exception {
        Session impatient = DeadLetters.impatientSession();
        failTwice(impatient, Jms.TOPIC,
                impatient.createDurableSubscriber(Jms.TOPIC, "a"), impatient.createDurableSubscriber(Jms.TOPIC, "b"));
    }

    @PlaitmqOnly("ActiveMQ drops the second")
    public void eachVirtualTopicGroupMakesItsOwnDeadLetter() throws Exception {
        Session impatient = DeadLetters.impatientSession();
        String topic = "VirtualTopic." + Check.NAME;
        failTwice(impatient, new ActiveMQTopic(topic),
                impatient.createConsumer(new ActiveMQQueue("Consumer.a." + topic)),
                impatient.createConsumer(new ActiveMQQueue("Consumer.b." + topic)));
    }

    @PlaitmqOnly("ActiveMQ drops it")
    public void messagePoisonedInTheDeadLetterQueueIsParked() throws Exception {
        Jms.fill(1);
        DeadLetters.poisonNext(Jms.QUEUE);
        DeadLetters.poisonNext(DeadLetters.SHARED);
        new DeadLetters().expectNoMore();
        Check.equal(1, CheckRunner.countParked(DeadLetters.SHARED.getQueueName()));
    }

    private void failTwice(Session impatient, Topic topic, MessageConsumer one, MessageConsumer other)
            throws JMSException {
        Jms.send(session, topic, "0");
        DeadLetters.poison(impatient, one);
        DeadLetters.poison(impatient, other);
        DeadLetters dead = new DeadLetters();
        Check.equal(List.of("0", "0"), dead.take(2));
        dead.expectNoMore();
    }

    private void awaitDeadLetter(String id) throws Exception {
        String selector = "JMSMessageID = '" + id + "'";
        Check.eventually("the dead letter", () -> !Jms.browse(session, DeadLetters.SHARED, selector).isEmpty());
    }

    private static List<Object> lasting(Message message) throws JMSException {
        return List.of(message.getJMSMessageID(), message.getJMSTimestamp(), message.getJMSPriority(),
                message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo(), Jms.text(message),
                message.getObjectProperty("size"), message.getStringProperty("JMSXGroupID"));
    }
}
