import java.util.ArrayList;
import java.util.List;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.Topic;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** The policies of policies.toml, which the first part of a destination's name chooses. */
public final class PolicyChecks {
    private final Session session = Jms.session();

    public PolicyChecks() throws JMSException {}

    public void queueHasADeadLetterQueueOfItsOwn() throws JMSException {
        Queue queue = new ActiveMQQueue("individual." + Check.NAME);
        kill(queue);
        expectIndividual("ActiveMQ.DLQ.Queue." + queue.getQueueName(), queue);
    }

    public void topicHasADeadLetterQueueOfItsOwn() throws JMSException {
        Topic topic = new ActiveMQTopic("individual." + Check.NAME);
        Session impatient = DeadLetters.impatientSession();
        MessageConsumer subscriber = impatient.createDurableSubscriber(topic, "failing");
        Jms.send(session, topic, "0");
        DeadLetters.poison(impatient, subscriber);
        expectIndividual("ActiveMQ.DLQ.Topic." + topic.getTopicName(), topic);
    }

    public void deadLettersAreDiscardedOnlyWhereThePatternMatches() throws JMSException {
        Queue matched = new ActiveMQQueue("discard." + Check.NAME);
        Queue deeper = new ActiveMQQueue("discard." + Check.NAME + ".deeper");
        kill(matched);
        kill(deeper);
        DeadLetters dead = new DeadLetters();
        Check.equal(deeper, Jms.originalDestination(dead.next()));
        dead.expectNoMore();
        Check.equal(List.of(), Jms.drain(matched));
    }

    public void deadLetterGoesWhenItsRetentionEnds() throws Exception {
        Message lasting = kill(Jms.QUEUE);
        Message brief = kill(new ActiveMQQueue("retention." + Check.NAME));
        awaitListed(brief, true);
        awaitListed(brief, false);
        Check.that(System.currentTimeMillis() >= brief.getJMSTimestamp() + 2000, "the dead letter went early");
        DeadLetters dead = new DeadLetters();
        Check.equal(lasting.getJMSMessageID(), dead.next().getJMSMessageID());
        dead.expectNoMore();
    }

    public void slowSubscribersOldestPendingMessagesBecomeDeadLetters() throws JMSException {
        Topic topic = new ActiveMQTopic("distribution." + Check.NAME);
        MessageConsumer slow = Jms.session("jms.prefetchPolicy.all=10").createConsumer(topic);
        MessageConsumer roomy = Jms.session().createConsumer(topic);
        Jms.send(session, topic, Check.numbers(0, 1100));

        DeadLetters dead = new DeadLetters();
        Message first = dead.next();
        Check.equal("10", Jms.text(first));
        Check.equal(topic, Jms.originalDestination(first));
        Check.equal("java.lang.Throwable: TopicSubDiscard. ID:" + ((ActiveMQMessageConsumer) slow).getConsumerId(),
                first.getStringProperty(DeadLetters.CAUSE));
        Check.equal(Check.numbers(11, 100), dead.take(89));
        dead.expectNoMore();
        Check.equal(Check.numbers(0, 10), Jms.take(slow, 10));
        Check.equal(Check.numbers(100, 1100), Jms.take(slow, 1000));
        Check.equal(Check.numbers(0, 1100), Jms.take(roomy, 1100));
    }

    public void pendingLimitSparesDurableSubscriptions() throws JMSException {
        Topic topic = new ActiveMQTopic("distribution." + Check.NAME);
        Session durable = Jms.session("jms.prefetchPolicy.all=10&jms.clientID=" + Check.NAME);
        MessageConsumer slow = durable.createDurableSubscriber(topic, "slow");
        Jms.fill(topic, 1100);
        Check.equal(Check.numbers(0, 1100), Jms.take(slow, 1100));
    }

    @PlaitmqOnly("ActiveMQ drops them")
    public void evictedNonPersistentMessagesBecomeDeadLetters() throws JMSException {
        Topic topic = new ActiveMQTopic("distribution." + Check.NAME);
        MessageConsumer slow = Jms.session("jms.prefetchPolicy.all=10").createConsumer(topic);
        MessageProducer producer = session.createProducer(topic);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (String text : Check.numbers(0, 1100)) {
            producer.send(session.createTextMessage(text));
        }
        Jms.roundTrip(session);
        List<String> all = new ArrayList<>(new DeadLetters().take(90));
        all.addAll(Jms.take(slow, 1010));
        Check.equal(Jms.sorted(Check.numbers(0, 1100)), Jms.sorted(all));
    }

    private Message kill(Queue queue) throws JMSException {
        Message sent = Jms.send(session, queue, "0");
        DeadLetters.poisonNext(queue);
        return sent;
    }

    private void expectIndividual(String name, Destination origin) throws JMSException {
        Message letter = Jms.receive(session.createConsumer(new ActiveMQQueue(name)));
        Check.equal(new ActiveMQQueue(name), letter.getJMSDestination());
        Check.equal(origin, Jms.originalDestination(letter));
        new DeadLetters().expectNoMore();
    }

    private void awaitListed(Message sent, boolean listed) throws Exception {
        String selector = "JMSMessageID = '" + sent.getJMSMessageID() + "'";
        Check.eventually("the dead letter to " + (listed ? "come" : "go"),
                () -> Jms.browse(session, DeadLetters.SHARED, selector).isEmpty() != listed);
    }
}
