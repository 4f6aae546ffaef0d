import java.util.List;
import java.util.Map;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import javax.jms.TemporaryTopic;
import org.apache.activemq.command.ActiveMQDestination;

/** Temporary queues and topics, and the advisories that announce them. */
public final class TemporaryChecks {
    private static final String UNWATCHED = "jms.watchTopicAdvisories=false";

    private final Session owner = Jms.session();

    public TemporaryChecks() throws JMSException {}

    public void replyReachesATemporaryQueue() throws JMSException {
        Session server = Jms.session();
        requestAndReply(server, owner.createTemporaryQueue());
    }

    public void replyReachesATemporaryTopic() throws JMSException {
        Session server = Jms.session();
        requestAndReply(server, owner.createTemporaryTopic());
    }

    public void laterConnectionLearnsOfExistingTemporaries() throws Exception {
        TemporaryQueue replies = owner.createTemporaryQueue();
        Session server = Jms.session();
        awaitKnown(server, replies, true);
        requestAndReply(server, replies);
    }

    public void replyNeedsNoAdvisories() throws JMSException {
        requestAndReply(Jms.session(UNWATCHED), owner.createTemporaryQueue());
    }

    public void advisoriesOutrunTheirPrefetch() throws Exception {
        Session server = Jms.session();
        for (int i = 0; i < 600; i++) {
            owner.createTemporaryQueue().delete();
        }
        awaitKnown(server, owner.createTemporaryQueue(), true);
    }

    public void temporaryQueueKeepsMessagesForALaterConsumer() throws JMSException {
        TemporaryQueue queue = owner.createTemporaryQueue();
        Jms.send(owner, queue, List.of("0", "1"));
        Check.equal(List.of("0", "1"), Jms.take(owner.createConsumer(queue), 2));
    }

    public void deletedTemporariesRefuseMessages() throws Exception {
        TemporaryQueue queue = owner.createTemporaryQueue();
        TemporaryTopic topic = owner.createTemporaryTopic();
        expectGoneAfter(List.of(queue, topic), () -> {
            queue.delete();
            topic.delete();
        });
    }

    public void temporariesEndWithTheirConnection() throws Exception {
        expectGoneAfter(List.of(owner.createTemporaryQueue(), owner.createTemporaryTopic()), () -> Jms.close(owner));
    }

    public void temporariesEndWithALostLink() throws Exception {
        expectGoneAfter(List.of(owner.createTemporaryQueue(), owner.createTemporaryTopic()), () -> Jms.sever(owner));
    }

    public void temporaryQueueDoesNotOutliveACrash() throws Exception {
        TemporaryQueue queue = owner.createTemporaryQueue();
        Jms.send(owner, queue, "0");
        CheckRunner.crashBroker();
        expectRefusedByTheBroker(queue);
    }

    public void temporaryQueueInUseIsNeitherDeletedNorShared() throws JMSException {
        TemporaryQueue queue = owner.createTemporaryQueue();
        MessageConsumer consumer = owner.createConsumer(queue);
        Check.eachFails(Map.of(
                "delete", queue::delete,
                "consume elsewhere", () -> Jms.session().createConsumer(queue)), JMSException.class);
        Jms.send(owner, queue, "0");
        Check.equal(List.of("0"), Jms.take(consumer, 1));
    }

    private void requestAndReply(Session server, Destination replyTo) throws JMSException {
        MessageConsumer requests = server.createConsumer(Jms.QUEUE);
        MessageConsumer replies = owner.createConsumer(replyTo);
        Message request = owner.createTextMessage("ping");
        request.setJMSReplyTo(replyTo);
        owner.createProducer(Jms.QUEUE).send(request);

        Jms.send(server, Jms.receive(requests).getJMSReplyTo(), "pong");
        Message reply = Jms.receive(replies);
        Check.equal("pong", Jms.label(reply));
        Check.equal(replyTo, reply.getJMSDestination());
    }

    private static void expectGoneAfter(List<Destination> temporaries, Check.Action end) throws Exception {
        Session watcher = Jms.session();
        for (Destination temporary : temporaries) {
            awaitKnown(watcher, temporary, true);
        }
        end.run();
        for (Destination temporary : temporaries) {
            awaitKnown(watcher, temporary, false);
            expectRefusedByTheBroker(temporary);
        }
    }

    private static void expectRefusedByTheBroker(Destination temporary) throws JMSException {
        Session sender = Jms.session(UNWATCHED);
        Check.eachFails(Map.of("send", () -> Jms.send(sender, temporary, "late")), JMSException.class);
        Jms.send(sender, Jms.QUEUE, "the connection still works");
    }

    private static void awaitKnown(Session watcher, Destination temporary, boolean known) throws Exception {
        Check.eventually("an advisory",
                () -> Jms.connection(watcher).isDeleted((ActiveMQDestination) temporary) != known);
    }
}
