import java.util.List;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.transport.tcp.TcpTransport;

/** What each acknowledgement mode removes, and how the rest comes back. A star marks a redelivery. */
public final class AcknowledgementChecks {
    public void autoAcknowledgeRemovesWhatWasReceived() throws JMSException {
        receiveThenClose("", Session.AUTO_ACKNOWLEDGE);
    }

    public void dupsOkRemovesWhatWasReceived() throws JMSException {
        receiveThenClose("", Session.DUPS_OK_ACKNOWLEDGE);
    }

    public void optimizedAcknowledgeRemovesWhatWasReceived() throws JMSException {
        receiveThenClose("&jms.optimizeAcknowledge=true", Session.AUTO_ACKNOWLEDGE);
    }

    public void clientAcknowledgeRemovesEverythingReceivedSoFar() throws JMSException {
        Jms.fill(5);
        Session session = Jms.session("", Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Jms.receive(consumer);
        Jms.receive(consumer).acknowledge();
        Jms.receive(consumer);
        Jms.close(session);
        Check.equal(List.of("2*", "3", "4"), Jms.drain());
    }

    public void individualAcknowledgeRemovesOneMessage() throws JMSException {
        Jms.fill(3);
        Session session = Jms.session("", ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Jms.receive(consumer);
        Message second = Jms.receive(consumer);
        Jms.receive(consumer);
        second.acknowledge();
        Jms.close(session);
        Check.equal(List.of("0*", "2*"), Jms.drain());
    }

    public void closingAConsumerFlagsOnlyWhatTheApplicationSaw() throws JMSException {
        Jms.fill(4);
        Session session = Jms.session("", Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Jms.take(consumer, 2);
        consumer.close();
        Check.equal(List.of("0*", "1*", "2", "3"), Jms.take(session.createConsumer(Jms.QUEUE), 4));
    }

    public void deliveryCountRisesWithEachConsumer() throws JMSException {
        Jms.fill(1);
        for (int count = 1; count <= 3; count++) {
            Session session = Jms.session("", Session.CLIENT_ACKNOWLEDGE);
            Check.equal(count, Jms.receive(session.createConsumer(Jms.QUEUE)).getIntProperty("JMSXDeliveryCount"));
            Jms.close(session);
        }
    }

    public void lostLinkFlagsEverythingInFlight() throws Exception {
        Jms.fill(3);
        ActiveMQConnection connection = (ActiveMQConnection) Jms.connect("");
        MessageConsumer consumer = consumer(connection, Session.CLIENT_ACKNOWLEDGE);
        Jms.receive(consumer);
        Jms.awaitPrefetched(consumer, 2);
        connection.getTransport().narrow(TcpTransport.class).stop();
        Check.equal(List.of("0*", "1*", "2*"), Jms.take(Jms.session().createConsumer(Jms.QUEUE), 3));
    }

    public void recoverReplaysWithoutDuplicates() throws JMSException {
        Jms.fill(2);
        Connection connection = Jms.connect("jms.redeliveryPolicy.initialRedeliveryDelay=0");
        Session session = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(Jms.QUEUE);
        Jms.take(consumer, 2);
        for (int round = 0; round < 3; round++) {
            session.recover();
            Check.equal(List.of("0*", "1*"), Jms.take(consumer, 2));
        }
        Jms.send(session, Jms.QUEUE, List.of("2"));
        Message last = Jms.receive(consumer);
        Check.equal("2", Jms.label(last));
        last.acknowledge();
        connection.close();
        Check.equal(List.of(), Jms.drain());
    }

    private static void receiveThenClose(String options, int mode) throws JMSException {
        Jms.fill(35);
        Connection connection = Jms.connect("jms.prefetchPolicy.all=10" + options);
        Check.equal(Check.numbers(0, 32), Jms.take(consumer(connection, mode), 32));
        connection.close();
        Check.equal(Check.numbers(32, 35), Jms.drain());
    }

    private static MessageConsumer consumer(Connection connection, int mode) throws JMSException {
        return connection.createSession(false, mode).createConsumer(Jms.QUEUE);
    }
}
