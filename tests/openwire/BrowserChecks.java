import java.util.List;
import java.util.Map;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.QueueBrowser;
import javax.jms.Session;

/** Queue browsers. */
public final class BrowserChecks {
    private final Session session = Jms.session();

    public BrowserChecks() throws JMSException {}

    public void emptyQueueEndsTheBrowse() throws JMSException {
        Check.equal(List.of(), Jms.browse(session, Jms.QUEUE, null));
    }

    public void browsingChangesNothing() throws JMSException {
        Jms.fill(5);
        Check.equal(Check.numbers(0, 5), Jms.browse(session, Jms.QUEUE, null));
        Check.equal(Check.numbers(0, 5), Jms.browse(session, Jms.QUEUE, null));
        Check.equal(Check.numbers(0, 5), Jms.drain());
    }

    public void browserOutrunsItsPrefetch() throws JMSException {
        Jms.fill(Jms.QUEUE, 50);
        Check.equal(Check.numbers(0, 50), Jms.browse(Jms.session("jms.prefetchPolicy.all=4"), Jms.QUEUE, null));
    }

    public void browserWithoutPrefetchPullsEachMessage() throws JMSException {
        Jms.fill(5);
        Check.equal(Check.numbers(0, 5), Jms.browse(Jms.session("jms.prefetchPolicy.all=0"), Jms.QUEUE, null));
    }

    public void browserInATransactionConsumesNothing() throws JMSException {
        Jms.fill(5);
        Session transacted = Jms.session("", Session.SESSION_TRANSACTED);
        Check.equal(Check.numbers(0, 5), Jms.browse(transacted, Jms.QUEUE, null));
        transacted.commit();
        Check.equal(Check.numbers(0, 5), Jms.drain());
    }

    public void selectorNarrowsTheBrowse() throws JMSException {
        for (int number = 0; number < 6; number++) {
            Jms.send(session, Jms.QUEUE, "" + number, Map.of("number", number));
        }
        Check.equal(List.of("1", "4", "5"), Jms.browse(session, Jms.QUEUE, "number = 1 OR number > 3"));
    }

    public void browserSeesMessagesInFlightButNotAcknowledgedOnes() throws JMSException {
        Jms.fill(5);
        Session holder = Jms.session("jms.prefetchPolicy.all=2", Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = holder.createConsumer(Jms.QUEUE);
        Jms.receive(consumer).acknowledge();
        Jms.receive(consumer);
        Jms.roundTrip(holder);
        Check.equal(Check.numbers(1, 5), Jms.browse(session, Jms.QUEUE, null));
    }

    public void browserClosedEarlyLeavesEverything() throws JMSException {
        Jms.fill(5);
        QueueBrowser browser = session.createBrowser(Jms.QUEUE);
        Check.equal("0", Jms.text((Message) browser.getEnumeration().nextElement()));
        browser.close();
        Check.equal(Check.numbers(0, 5), Jms.drain());
    }
}
