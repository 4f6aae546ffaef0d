import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.TransactionRolledBackException;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Clients with a `failover:` URL, across SIGKILL of the broker and across a failing network. */
public final class FailoverChecks {
    public void producerCarriesOnAndEachMessageIsStoredOnce() throws Exception {
        Session session = failover(Check.ADDRESS, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(Jms.QUEUE);
        AtomicInteger sent = new AtomicInteger();
        AtomicInteger wanted = new AtomicInteger(Integer.MAX_VALUE);
        FutureTask<Void> sending = inBackground(() -> {
            while (sent.get() < wanted.get()) {
                producer.send(session.createTextMessage("" + sent.get()));
                sent.incrementAndGet();
            }
        });
        Check.eventually("some sends", () -> sent.get() >= 50 || sending.isDone());
        CheckRunner.crashBroker();
        wanted.set(sent.get() + 50);
        sending.get(Check.TIMEOUT_MS, TimeUnit.MILLISECONDS);
        Check.equal(Check.numbers(0, sent.get()), Jms.unstarred(Jms.drain()));
    }

    public void autoAcknowledgeConsumerMissesNothing() throws Exception {
        Jms.fill(Jms.QUEUE, 40);
        MessageConsumer consumer = failover(Check.ADDRESS, Session.AUTO_ACKNOWLEDGE).createConsumer(Jms.QUEUE);
        List<String> received = new ArrayList<>(Jms.take(consumer, 15));
        CheckRunner.crashBroker();
        Jms.send(Jms.session(), Jms.QUEUE, Jms.END);
        received.addAll(Jms.takeUntilEnd(consumer));
        // An acknowledgement that the crash swallowed means a repeat.
        Check.equal(Check.numbers(0, 40), Jms.unstarred(received).stream().distinct().toList());
    }

    public void clientAcknowledgeConsumerGetsUnacknowledgedMessagesAgain() throws Exception {
        Jms.fill(Jms.QUEUE, 30);
        Session session = failover(Check.ADDRESS, Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Jms.take(consumer, 3);
        crashAndReconnect(session);
        Check.equal(Check.numbers(0, 29), Jms.unstarred(Jms.take(consumer, 29)));
        Jms.receive(consumer).acknowledge();
        Jms.close(session);
        Check.equal(List.of(), Jms.drain());
    }

    public void transactedConsumerMovesEachMessageOnce() throws Exception {
        Jms.fill(Jms.QUEUE, 30);
        Session session = failover(Check.ADDRESS, Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        MessageProducer producer = session.createProducer(Jms.queue("out"));
        boolean crashed = false;
        for (int moved = 0; moved < 30;) {
            for (int i = 0; i < 5; i++) {
                producer.send(session.createTextMessage(Jms.text(Jms.receive(consumer))));
            }
            if (moved == 10 && !crashed) {
                crashAndReconnect(session);
                crashed = true;
            }
            try {
                session.commit();
                moved += 5;
            } catch (TransactionRolledBackException e) {
                Check.equal(10, moved);
            }
        }
        Jms.close(session);
        Check.equal(List.of(), Jms.drain());
        Check.equal(Jms.sorted(Check.numbers(0, 30)), Jms.sorted(Jms.unstarred(Jms.drain(Jms.queue("out")))));
    }

    public void openTransactionIsReplayedAndCommitsOnce() throws Exception {
        Session session = failover(Check.ADDRESS, Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(Jms.QUEUE);
        producer.send(session.createTextMessage("0"));
        session.commit();
        producer.send(session.createTextMessage("1"));
        Jms.roundTrip(session);
        crashAndReconnect(session);
        producer.send(session.createTextMessage("2"));
        session.commit();
        Check.equal(List.of("0", "1", "2"), Jms.unstarred(Jms.drain()));
    }

    public void subscriptionsAndTemporaryQueuesAreRestored() throws Exception {
        Session session = failover(Check.ADDRESS, Session.AUTO_ACKNOWLEDGE);
        Queue temporary = session.createTemporaryQueue();
        List<MessageConsumer> consumers = List.of(session.createConsumer(Jms.TOPIC),
                session.createDurableSubscriber(Jms.TOPIC, "durable"), session.createConsumer(temporary));
        crashAndReconnect(session);
        Session sender = Jms.session("jms.watchTopicAdvisories=false");
        Jms.send(sender, Jms.TOPIC, "0");
        Jms.send(sender, temporary, "0");
        for (MessageConsumer consumer : consumers) {
            Check.equal(List.of("0"), Jms.take(consumer, 1));
        }
    }

    public void resendAfterALostAnswerIsStoredOnce() throws Exception {
        Proxy proxy = new Proxy();
        loseAnAnswer(proxy, proxy::cut);
    }

    public void resendAfterALostAnswerAndACrashIsStoredOnce() throws Exception {
        loseAnAnswer(new Proxy(), CheckRunner::crashBroker);
    }

    public void reconnectingEvictsTheLinkThatTheBrokerStillHolds() throws Exception {
        Proxy proxy = new Proxy();
        Session session = failover(proxy.address(), Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        proxy.loseAnswers();
        Jms.fill(3);
        proxy.cutUnnoticedByTheBroker();
        Check.equal(List.of("0", "1", "2"), Jms.unstarred(Jms.take(consumer, 3)));
    }

    private static void loseAnAnswer(Proxy proxy, Check.Action breakTheLink) throws Exception {
        Session session = failover(proxy.address(), Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(Jms.QUEUE);
        producer.send(session.createTextMessage("0"));
        proxy.loseAnswers();
        FutureTask<Void> sending = inBackground(() -> producer.send(session.createTextMessage("1")));
        Session direct = Jms.session();
        Check.eventually("the first copy", () -> Jms.browse(direct, Jms.QUEUE, null).contains("1"));
        Check.that(!sending.isDone(), "the answer got through");
        breakTheLink.run();
        sending.get(Check.TIMEOUT_MS, TimeUnit.MILLISECONDS);
        producer.send(session.createTextMessage("2"));
        Check.equal(List.of("0", "1", "2"), Jms.unstarred(Jms.drain()));
        new DeadLetters().expectNoMore();
    }

    private static void crashAndReconnect(Session session) throws Exception {
        CheckRunner.crashBroker();
        Jms.roundTrip(session);
    }

    private static FutureTask<Void> inBackground(Check.Action action) {
        FutureTask<Void> task = new FutureTask<>(() -> {
            action.run();
            return null;
        });
        new Thread(task).start();
        return task;
    }

    private static Session failover(String address, int mode) throws JMSException {
        String url = "failover:(" + Jms.url(address, "") + ")?initialReconnectDelay=20&useExponentialBackOff=false"
                + "&jms.prefetchPolicy.all=10&jms.clientID=" + Check.NAME + "&" + Jms.REDELIVER_AT_ONCE;
        Connection connection = Jms.start(new ActiveMQConnectionFactory(url).createConnection());
        return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    }
}
