import java.util.ArrayList;
import java.util.List;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Local transactions. A star marks a redelivery. */
public final class TransactionChecks {
    private final Session session = transacted("");

    public TransactionChecks() throws JMSException {}

    public void sendsAppearAtCommit() throws Exception {
        Jms.send(session, Jms.QUEUE, List.of("0", "1"));
        Jms.roundTrip(session);
        Check.equal(List.of(), Jms.drain());
        session.commit();
        Check.equal(List.of("0", "1"), Jms.drain());
    }

    public void rollbackDiscardsSends() throws Exception {
        MessageConsumer subscriber = Jms.session().createConsumer(Jms.TOPIC);
        for (Destination destination : List.of(Jms.QUEUE, Jms.TOPIC)) {
            Jms.send(session, destination, "discarded");
            session.rollback();
            Jms.send(session, destination, "kept");
            session.commit();
        }
        Check.equal(List.of("kept"), Jms.drain());
        Check.equal(List.of("kept"), Jms.take(subscriber, 1));
    }

    public void rollbackReplaysEachMessageOnce() throws Exception {
        Jms.fill(3);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Jms.take(consumer, 2);
        session.rollback();
        Jms.send(Jms.session(), Jms.QUEUE, Jms.END);
        Check.equal(List.of("0*", "1*", "2"), Jms.takeUntilEnd(consumer));
        session.commit();
        Jms.close(session);
        Check.equal(List.of(), Jms.drain());
    }

    public void rollbacksCountAsOneDeliveryForTheNextConsumer() throws Exception {
        Jms.fill(1);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        for (int count = 1; count <= 3; count++) {
            Check.equal(count, Jms.receive(consumer).getIntProperty("JMSXDeliveryCount"));
            session.rollback();
        }
        Jms.close(session);
        Check.equal(2, Jms.receive(Jms.session().createConsumer(Jms.QUEUE)).getIntProperty("JMSXDeliveryCount"));
    }

    public void oneTransactionSpansConsumersAndProducers() throws Exception {
        List<MessageConsumer> consumers = new ArrayList<>();
        for (Destination source : List.of(Jms.queue("a"), Jms.queue("b"), Jms.TOPIC)) {
            consumers.add(session.createConsumer(source));
            Jms.send(Jms.session(), source, "0");
        }
        for (Check.Action finish : List.<Check.Action>of(session::rollback, session::commit)) {
            for (MessageConsumer consumer : consumers) {
                String label = Jms.label(Jms.receive(consumer));
                Jms.send(session, Jms.queue("x"), label);
                Jms.send(session, Jms.queue("y"), label);
            }
            finish.run();
        }
        Jms.close(session);
        Check.equal(List.of(), Jms.drain(Jms.queue("a")));
        Check.equal(List.of(), Jms.drain(Jms.queue("b")));
        Check.equal(List.of("0*", "0*", "0*"), Jms.drain(Jms.queue("x")));
        Check.equal(List.of("0*", "0*", "0*"), Jms.drain(Jms.queue("y")));
    }

    public void sessionsOfOneConnectionCommitApart() throws Exception {
        Session other = Jms.connection(session).createSession(true, Session.SESSION_TRANSACTED);
        Jms.send(session, Jms.QUEUE, "discarded");
        Jms.send(other, Jms.QUEUE, "kept");
        other.commit();
        session.rollback();
        Check.equal(List.of("kept"), Jms.drain());
    }

    public void transactionMayExceedThePrefetch() throws Exception {
        receiveInBatches("jms.prefetchPolicy.all=10");
    }

    public void individualAcknowledgementsWaitForTheCommit() throws Exception {
        receiveInBatches("jms.prefetchPolicy.all=10&jms.transactedIndividualAck=true");
    }

    public void transactionPullsWithoutPrefetch() throws Exception {
        receiveInBatches("jms.prefetchPolicy.all=0");
    }

    public void rollbackLargerThanThePrefetchIsReplayed() throws Exception {
        Jms.fill(Jms.QUEUE, 20);
        Session small = transacted("&jms.prefetchPolicy.all=10");
        MessageConsumer consumer = small.createConsumer(Jms.QUEUE);
        Jms.take(consumer, 20);
        small.rollback();
        Check.equal(Check.numbers(0, 20), Jms.unstarred(Jms.take(consumer, 20)));
        small.commit();
        Jms.close(small);
        Check.equal(List.of(), Jms.drain());
    }

    @PlaitmqOnly("ActiveMQ stops delivering halfway")
    public void deliveryGoesOnAfterARollbackLargerThanThePrefetch() throws Exception {
        Jms.fill(Jms.QUEUE, 60);
        Session small = transacted("&jms.prefetchPolicy.all=10");
        MessageConsumer consumer = small.createConsumer(Jms.QUEUE);
        Jms.take(consumer, 20);
        small.rollback();
        Check.equal(Check.numbers(0, 60), Jms.unstarred(Jms.take(consumer, 60)));
    }

    public void commitCoversAConsumerClosedMeanwhile() throws Exception {
        receiveOneAndCloseTheConsumer();
        session.commit();
        Jms.roundTrip(session);
        Check.equal(List.of("1", "2"), Jms.drain());
    }

    public void rollbackCoversAConsumerClosedMeanwhile() throws Exception {
        receiveOneAndCloseTheConsumer();
        session.rollback();
        Jms.roundTrip(session);
        Check.equal(List.of("0*", "1", "2"), Jms.drain());
    }

    public void closingTheSessionRollsBack() throws Exception {
        Jms.fill(2);
        Jms.receive(session.createConsumer(Jms.QUEUE));
        Jms.send(session, Jms.QUEUE, "discarded");
        Jms.close(session);
        Check.equal(List.of("0*", "1"), Jms.drain());
    }

    public void lostConnectionRollsBack() throws Exception {
        Jms.fill(2);
        Jms.take(session.createConsumer(Jms.QUEUE), 2);
        Jms.send(session, Jms.queue("out"), "discarded");
        Jms.roundTrip(session);
        Jms.sever(session);
        Check.equal(List.of("0*", "1*"), Jms.take(Jms.session().createConsumer(Jms.QUEUE), 2));
        Check.equal(List.of(), Jms.drain(Jms.queue("out")));
    }

    public void crashKeepsOnlyWhatWasCommitted() throws Exception {
        Jms.fill(2);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Jms.send(session, Jms.queue("out"), Jms.text(Jms.receive(consumer)));
        session.commit();
        Jms.send(session, Jms.queue("out"), Jms.text(Jms.receive(consumer)));
        Jms.roundTrip(session);
        CheckRunner.crashBroker();
        Check.equal(List.of("1"), Jms.unstarred(Jms.drain()));
        Check.equal(List.of("0"), Jms.unstarred(Jms.drain(Jms.queue("out"))));
    }

    private void receiveOneAndCloseTheConsumer() throws JMSException {
        Jms.fill(3);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Jms.receive(consumer);
        consumer.close();
    }

    private static void receiveInBatches(String options) throws JMSException {
        Jms.fill(Jms.QUEUE, 60);
        Session batches = transacted("&" + options);
        MessageConsumer consumer = batches.createConsumer(Jms.QUEUE);
        for (int first = 0; first < 50; first += 25) {
            Check.equal(Check.numbers(first, first + 25), Jms.take(consumer, 25));
            batches.commit();
        }
        Jms.take(consumer, 5);
        Jms.close(batches);
        Check.equal(Check.numbers(50, 60), Jms.unstarred(Jms.drain()));
    }

    private static Session transacted(String moreOptions) throws JMSException {
        return Jms.session(Jms.REDELIVER_AT_ONCE + moreOptions, Session.SESSION_TRANSACTED);
    }
}
