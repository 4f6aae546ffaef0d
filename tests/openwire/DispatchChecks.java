import java.util.List;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.command.ActiveMQQueue;

/** Which consumer of a queue gets a message, and in which order messages leave. */
public final class DispatchChecks {
    private final Session session = Jms.session(Jms.UNSORTED);

    public DispatchChecks() throws JMSException {}

    public void exclusiveConsumerTakesEverythingUntilItLeaves() throws Exception {
        MessageConsumer ordinary = consumer("exclusive=false");
        MessageConsumer first = consumer("exclusive=true");
        MessageConsumer second = consumer("exclusive=true");
        Jms.fill(4);
        Check.equal(List.of(List.of(), Check.numbers(0, 4), List.of()), Jms.shares(4, ordinary, first, second));
        first.close();
        Jms.send(session, Jms.QUEUE, List.of("4", "5"));
        Check.equal(List.of(List.of(), List.of("4", "5")), Jms.shares(2, ordinary, second));
        second.close();
        Jms.send(session, Jms.QUEUE, "6");
        Check.equal(List.of("6"), Jms.take(ordinary, 1));
    }

    public void fullExclusiveConsumerIsWaitedFor() throws JMSException {
        MessageConsumer exclusive = consumer("exclusive=true&consumer.prefetchSize=1");
        consumer("exclusive=false");
        Jms.fill(5);
        Check.equal(Check.numbers(0, 5), Jms.take(exclusive, 5));
    }

    public void nextExclusiveConsumerInheritsUnacknowledgedMessages() throws Exception {
        Session failing = Jms.session("jms.exclusiveConsumer=true", Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer first = failing.createConsumer(Jms.QUEUE);
        MessageConsumer standby = consumer("exclusive=true");
        Jms.fill(3);
        Jms.take(first, 3);
        Jms.sever(failing);
        Check.equal(List.of("0*", "1*", "2*"), Jms.take(standby, 3));
    }

    public void consumerOfHigherPriorityIsFilledFirst() throws Exception {
        MessageConsumer low = consumer("priority=1");
        MessageConsumer high = consumer("priority=9&consumer.prefetchSize=3");
        Jms.fill(5);
        Check.equal(List.of(List.of("3", "4"), List.of("0", "1", "2")), Jms.shares(5, low, high));
    }

    @PlaitmqOnly("ActiveMQ ignores JMSPriority unless a policy says otherwise")
    public void messagesOfHigherPriorityLeaveFirst() throws JMSException {
        MessageProducer producer = session.createProducer(Jms.QUEUE);
        for (String text : List.of("4a", "0a", "9a", "4b", "5a", "9b")) {
            producer.send(session.createTextMessage(text), DeliveryMode.PERSISTENT, text.charAt(0) - '0', 0);
        }
        Check.equal(List.of("9a", "9b", "5a", "4a", "4b", "0a"), Jms.take(session.createConsumer(Jms.QUEUE), 6));
    }

    @PlaitmqOnly("in ActiveMQ persistent messages overtake the others")
    public void producersOrderHoldsWhateverThePersistence() throws JMSException {
        MessageProducer producer = session.createProducer(Jms.QUEUE);
        for (int number = 0; number < 30; number++) {
            int mode = number % 3 == 2 ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
            producer.send(session.createTextMessage("" + number), mode, 4, 0);
        }
        Check.equal(Check.numbers(0, 30), Jms.take(session.createConsumer(Jms.QUEUE), 30));
    }

    private MessageConsumer consumer(String option) throws JMSException {
        return session.createConsumer(new ActiveMQQueue(Check.NAME + "?consumer." + option));
    }
}
