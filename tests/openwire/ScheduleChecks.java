import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.FutureTask;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.command.ActiveMQMessage;

/** Scheduled delivery. Only lower bounds on time are checked. */
public final class ScheduleChecks {
    private static final String DELAY = "AMQ_SCHEDULED_DELAY";
    private static final String PERIOD = "AMQ_SCHEDULED_PERIOD";
    private static final String REPEAT = "AMQ_SCHEDULED_REPEAT";
    private static final String CRON = "AMQ_SCHEDULED_CRON";
    private static final long HOUR_MS = 3_600_000;

    private final Session session = Jms.session();

    public ScheduleChecks() throws JMSException {}

    public void delayedMessageComesAfterItsDelayWithAJobId() throws Exception {
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Message sent = Jms.send(session, Jms.QUEUE, "0", Map.of(DELAY, 200L, "kept", 1));
        Message received = Jms.receive(consumer);
        expectElapsed(sent, 200);
        Check.equal(sent.getJMSMessageID(), received.getJMSMessageID());
        Check.equal(Set.of("kept", "scheduledJobId"), ((ActiveMQMessage) received).getProperties().keySet());
    }

    public void delayedMessageIsHiddenAndHoldsUpNoOther() throws Exception {
        Jms.send(session, Jms.QUEUE, "later", Map.of(DELAY, HOUR_MS));
        Jms.send(session, Jms.QUEUE, "now");
        Check.equal(List.of("now"), Jms.browse(session, Jms.QUEUE, null));
        Check.equal(List.of("now"), Jms.drain());
    }

    public void delayMayBeAnIntOrAString() throws Exception {
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        for (Object delay : List.of(100, "100")) {
            Message sent = Jms.send(session, Jms.QUEUE, "0", Map.of(DELAY, delay));
            Jms.receive(consumer);
            expectElapsed(sent, 100);
        }
    }

    public void topicMessageGoesToThoseSubscribedAtItsRelease() throws Exception {
        Jms.send(session, Jms.TOPIC, "0", Map.of(DELAY, 1000L));
        Check.equal(List.of("0"), Jms.take(session.createConsumer(Jms.TOPIC), 1));
    }

    public void repeatsComeAPeriodApartEachWithANewId() throws Exception {
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Message sent = Jms.send(session, Jms.QUEUE, "0", Map.of(DELAY, 50L, PERIOD, 100L, REPEAT, 2));
        Set<String> ids = new HashSet<>();
        Set<String> jobs = new HashSet<>();
        for (int round = 0; round < 3; round++) {
            Message received = Jms.receive(consumer);
            expectElapsed(sent, 50 + 100 * round);
            Check.equal(Set.of("scheduledJobId"), ((ActiveMQMessage) received).getProperties().keySet());
            ids.add(received.getJMSMessageID());
            jobs.add(received.getStringProperty("scheduledJobId"));
        }
        Check.equal(List.of(3, 1), List.of(ids.size(), jobs.size()));
        Jms.send(session, Jms.QUEUE, Jms.END, Map.of(DELAY, 250L));
        Check.equal(List.of(), Jms.takeUntilEnd(consumer));
    }

    public void timeToLiveStartsAtTheRelease() throws Exception {
        Message sent = Jms.message(session, "0", Map.of(DELAY, 100L));
        session.createProducer(Jms.QUEUE).send(sent, DeliveryMode.PERSISTENT, 4, HOUR_MS);
        Message received = Jms.receive(session.createConsumer(Jms.QUEUE));
        Check.that(received.getJMSExpiration() >= sent.getJMSExpiration() + 100, "the delay used up time to live");
    }

    public void onlyACommitSchedules() throws Exception {
        Session transacted = Jms.session("", Session.SESSION_TRANSACTED);
        Jms.send(transacted, Jms.QUEUE, "discarded", Map.of(DELAY, 10L));
        transacted.rollback();
        Message sent = Jms.send(transacted, Jms.QUEUE, "kept", Map.of(DELAY, 100L));
        transacted.commit();
        Check.equal(List.of("kept"), Jms.take(session.createConsumer(Jms.QUEUE), 1));
        expectElapsed(sent, 100);
    }

    public void scheduleSurvivesACrash() throws Exception {
        Jms.send(session, Jms.QUEUE, "later", Map.of(DELAY, HOUR_MS));
        Message sent = Jms.send(session, Jms.QUEUE, "soon", Map.of(DELAY, 700L));
        CheckRunner.crashBroker();
        Session after = Jms.session();
        MessageConsumer consumer = after.createConsumer(Jms.QUEUE);
        Check.equal("soon", Jms.text(Jms.receive(consumer)));
        expectElapsed(sent, 700);
        Jms.send(after, Jms.QUEUE, Jms.END);
        Check.equal(List.of(), Jms.takeUntilEnd(consumer));
    }

    public void cronEntryHoldsTheMessage() throws Exception {
        long farMinute = (System.currentTimeMillis() / 60_000 + 20) % 60;
        Jms.send(session, Jms.QUEUE, "later", Map.of(CRON, farMinute + " * * * *"));
        Jms.send(session, Jms.QUEUE, Jms.END, Map.of(DELAY, 100L));
        Check.equal(List.of(), Jms.takeUntilEnd(session.createConsumer(Jms.QUEUE)));
    }

    public void malformedCronEntryIsRefused() throws Exception {
        for (String entry : List.of("* *", "at noon on most days")) {
            ActiveMQMessage message = (ActiveMQMessage) session.createTextMessage("0");
            // The JMS setters would refuse it before the broker could.
            message.setProperty(CRON, entry);
            Check.eachFails(Map.of(entry, () -> session.createProducer(Jms.QUEUE).send(message)), JMSException.class);
        }
        Check.equal(List.of(), Jms.drain());
    }

    @PlaitmqOnly("ActiveMQ never reopens the window for a scheduled message")
    public void scheduledSendsOutrunTheirWindow() throws Exception {
        Session windowed = Jms.session("jms.useAsyncSend=true&jms.producerWindowSize=4096");
        MessageProducer producer = windowed.createProducer(Jms.QUEUE);
        FutureTask<Void> sending = new FutureTask<>(() -> {
            for (String text : Check.numbers(0, 50)) {
                producer.send(Jms.message(windowed, text, Map.of(DELAY, 50L)));
            }
            return null;
        });
        new Thread(sending).start();
        Check.equal(Jms.sorted(Check.numbers(0, 50)), Jms.sorted(Jms.take(session.createConsumer(Jms.QUEUE), 50)));
        sending.get();
    }

    private static void expectElapsed(Message sent, long leastMs) throws JMSException {
        long elapsedMs = System.currentTimeMillis() - sent.getJMSTimestamp();
        Check.that(elapsedMs >= leastMs, "released after " + elapsedMs + " ms, not " + leastMs);
    }
}
