import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/** XA transactions, with the check as transaction manager. */
public final class XaChecks {
    private static final Queue OUT = Jms.queue("out");

    private final XASession session = open();
    private final XAResource resource = session.getXAResource();
    private final Xid xid = xid("branch");

    public XaChecks() throws JMSException {}

    public void onePhaseCommitMovesTheMessage() throws Exception {
        move();
        resource.commit(xid, true);
        expectMoved();
    }

    public void twoPhaseCommitMovesTheMessage() throws Exception {
        prepareMove();
        Check.equal(List.of(), Jms.drain(OUT));
        resource.commit(xid, false);
        expectMoved();
    }

    public void rollbackBeforePrepareUndoesTheMove() throws Exception {
        move();
        resource.rollback(xid);
        expectUnmoved();
    }

    public void rollbackAfterPrepareUndoesTheMove() throws Exception {
        prepareMove();
        resource.rollback(xid);
        expectUnmoved();
    }

    public void emptyBranchIsReadOnly() throws Exception {
        resource.start(xid, XAResource.TMNOFLAGS);
        resource.end(xid, XAResource.TMSUCCESS);
        Check.equal(XAResource.XA_RDONLY, resource.prepare(xid));
        Check.equal(List.of(), recover());
    }

    public void recoverListsOnlyPreparedBranches() throws Exception {
        for (String branch : List.of("a", "b", "c")) {
            resource.start(xid(branch), XAResource.TMNOFLAGS);
            Jms.send(session, OUT, branch);
            resource.end(xid(branch), XAResource.TMSUCCESS);
        }
        resource.prepare(xid("a"));
        resource.prepare(xid("c"));
        Check.equal(List.of("a", "c"), recover());
        resource.commit(xid("c"), false);
        resource.rollback(xid("a"));
        resource.commit(xid("b"), true);
        Check.equal(List.of(), recover());
        Check.equal(List.of("b", "c"), Jms.sorted(Jms.drain(OUT)));
    }

    public void anotherConnectionRecoversAndCommits() throws Exception {
        prepareMove();
        Jms.connection(session).close();
        expectInDoubt();
        open().getXAResource().commit(xid, false);
        expectMoved();
    }

    public void anotherConnectionRecoversAndRollsBack() throws Exception {
        prepareMove();
        Jms.connection(session).close();
        expectInDoubt();
        open().getXAResource().rollback(xid);
        expectUnmoved();
    }

    public void secondConnectionJoinsTheBranch() throws Exception {
        XASession other = open();
        Check.that(resource.isSameRM(other.getXAResource()), "one broker is taken for two");
        move();
        other.getXAResource().start(xid, XAResource.TMJOIN);
        Jms.send(other, OUT, "joined");
        other.getXAResource().end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);
        resource.commit(xid, false);
        Check.equal(List.of("0", "joined"), Jms.drain(OUT));
    }

    public void suspendedBranchResumes() throws Exception {
        resource.start(xid, XAResource.TMNOFLAGS);
        Jms.send(session, OUT, "0");
        resource.end(xid, XAResource.TMSUSPEND);
        resource.start(xid, XAResource.TMRESUME);
        Jms.send(session, OUT, "1");
        resource.end(xid, XAResource.TMSUCCESS);
        resource.commit(xid, true);
        Check.equal(List.of("0", "1"), Jms.drain(OUT));
    }

    public void lostConnectionRollsBackAnUnpreparedBranch() throws Exception {
        move();
        Jms.sever(session);
        Check.equal(List.of("0*"), Jms.take(Jms.session().createConsumer(Jms.QUEUE), 1));
        Check.equal(List.of(), Jms.drain(OUT));
        Check.equal(List.of(), recover());
    }

    public void unknownBranchIsReportedAsSuch() throws Exception {
        // Here ActiveMQ leaves the code out.
        Check.eachFails(Map.of("prepare", () -> resource.prepare(xid)), XAException.class);
        for (Check.Action action : List.<Check.Action>of(
                () -> resource.commit(xid, true), () -> resource.commit(xid, false), () -> resource.rollback(xid))) {
            try {
                action.run();
                Check.that(false, "an unknown branch was accepted");
            } catch (XAException e) {
                Check.that(e.getMessage().endsWith("xaErrorCode:" + XAException.XAER_NOTA), e.getMessage());
                // Client 5.9.0 does not read the code out of the message.
                boolean oldest = Jms.connection(session).getMetaData().getProviderVersion().equals("5.9.0");
                Check.equal(oldest ? XAException.XAER_RMERR : XAException.XAER_NOTA, e.errorCode);
            }
        }
    }

    public void preparedBranchSurvivesACrashAndCommits() throws Exception {
        prepareMove();
        CheckRunner.crashBroker();
        expectInDoubt();
        open().getXAResource().commit(xid, false);
        CheckRunner.crashBroker();
        expectMoved();
    }

    public void preparedBranchSurvivesACrashAndARestartAndRollsBack() throws Exception {
        prepareMove();
        CheckRunner.crashBroker();
        CheckRunner.restartBroker();
        expectInDoubt();
        open().getXAResource().rollback(xid);
        expectUnmoved();
    }

    public void preparedSendToATopicSurvivesACrash() throws Exception {
        Jms.session("jms.clientID=" + Check.NAME).createDurableSubscriber(Jms.TOPIC, "xa");
        resource.start(xid, XAResource.TMNOFLAGS);
        Jms.send(session, Jms.TOPIC, "0");
        resource.end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);
        CheckRunner.crashBroker();
        open().getXAResource().commit(xid, false);
        MessageConsumer subscriber = Jms.session("jms.clientID=" + Check.NAME).createDurableSubscriber(Jms.TOPIC, "xa");
        Check.equal("0", Jms.text(Jms.receive(subscriber)));
    }

    /** Takes a message from the test's queue and sends it to OUT, in the branch. */
    private void move() throws Exception {
        Jms.fill(1);
        resource.start(xid, XAResource.TMNOFLAGS);
        Jms.send(session, OUT, Jms.text(Jms.receive(session.createConsumer(Jms.QUEUE))));
        resource.end(xid, XAResource.TMSUCCESS);
    }

    private void prepareMove() throws Exception {
        move();
        Check.equal(XAResource.XA_OK, resource.prepare(xid));
    }

    private void expectInDoubt() throws Exception {
        Check.equal(List.of("branch"), recover());
        Check.equal(List.of(), Jms.drain());
        Check.equal(List.of(), Jms.drain(OUT));
    }

    private void expectMoved() throws Exception {
        hangUp();
        Check.equal(List.of(), Jms.drain());
        Check.equal(List.of("0"), Jms.unstarred(Jms.drain(OUT)));
        Check.equal(List.of(), recover());
    }

    private void expectUnmoved() throws Exception {
        hangUp();
        Check.equal("0", Jms.text(Jms.receive(Jms.session().createConsumer(Jms.QUEUE))));
        Check.equal(List.of(), Jms.drain(OUT));
        Check.equal(List.of(), recover());
    }

    private void hangUp() throws JMSException {
        if (!Jms.connection(session).isTransportFailed()) {
            Jms.connection(session).close();
        }
    }

    /** The qualifiers of this check's prepared branches, as a new connection finds them. */
    private static List<String> recover() throws Exception {
        return Stream.of(open().getXAResource().recover(XAResource.TMSTARTRSCAN))
                .filter(each -> each.getFormatId() == 7 && new String(each.getGlobalTransactionId()).equals(Check.NAME))
                .map(each -> new String(each.getBranchQualifier())).sorted().toList();
    }

    private static XASession open() throws JMSException {
        var factory = new ActiveMQXAConnectionFactory(Jms.url(Check.ADDRESS, Jms.REDELIVER_AT_ONCE));
        return Jms.start(factory.createXAConnection()).createXASession();
    }

    private static Xid xid(String branch) {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(7);
        xid.setGlobalTransactionId(Check.NAME.getBytes());
        xid.setBranchQualifier(branch.getBytes());
        return xid;
    }
}
