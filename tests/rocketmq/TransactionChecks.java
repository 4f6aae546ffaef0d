import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;

/** Half messages. The broker checks back every second. */
public final class TransactionChecks extends Scenario {
    private static final LocalTransactionState COMMIT = LocalTransactionState.COMMIT_MESSAGE;
    private static final LocalTransactionState ROLLBACK = LocalTransactionState.ROLLBACK_MESSAGE;
    private static final LocalTransactionState UNKNOWN = LocalTransactionState.UNKNOW;

    private final String producerGroup = group + "-deciders";
    private final Decider decider = new Decider(producerGroup);

    public TransactionChecks() throws Exception {
        createTopic(1);
    }

    public void onlyTheCommittedMessageIsDelivered() throws Exception {
        decider.send(message("rolled back"), ROLLBACK);
        decider.send(message("undecided"), UNKNOWN);
        SendResult sent = decider.send(message("committed", "TAGS", "tag", "colour", "红"), COMMIT);
        MessageExt got = Check.next(listen());
        Check.equal(List.of("committed", 0L, topic, sent.getMsgId(), "tag", "红"), List.of(Rocket.text(got),
                got.getQueueOffset(), got.getTopic(), got.getMsgId(), got.getTags(), got.getProperty("colour")));
        Check.equal(sent.getMsgId(), got.getProperty("UNIQ_KEY"));
        Check.equal(1L, send("plain").getQueueOffset());
    }

    public void checksRepeatUntilOneCommits() throws Exception {
        SendResult sent = decider.send(message("half", "colour", "红"), UNKNOWN);
        decider.awaitCheck("half");
        MessageExt asked = decider.awaitCheck("half");
        Check.equal(List.of(topic, sent.getMsgId(), "红"),
                List.of(asked.getTopic(), asked.getTransactionId(), asked.getProperty("colour")));
        send("plain");
        decider.answer("half", COMMIT);
        Check.equal(List.of("plain", "half"), Rocket.texts(read(topic, 2)));
    }

    public void decidedMessagesAreNotCheckedAgain() throws Exception {
        decider.answer("rolled back by a check", ROLLBACK);
        decider.send(message("rolled back by a check"), UNKNOWN);
        decider.send(message("rolled back"), ROLLBACK);
        decider.send(message("committed"), COMMIT);
        decider.awaitCheck("rolled back by a check");
        // The checks of an undecided message mark the broker's rounds.
        decider.send(message("clock"), UNKNOWN);
        decider.awaitCheck("clock");
        decider.awaitCheck("clock");
        Check.equal(Set.of("clock"), take(decider.checked, 2));
        send("plain");
        Check.equal(List.of("committed", "plain"), Rocket.texts(read(topic, 2)));
    }

    public void anotherProducerOfTheGroupIsAskedOnceTheSenderIsGone() throws Exception {
        decider.send(message("half"), UNKNOWN);
        decider.producer.shutdown();
        Decider heir = new Decider(producerGroup);
        heir.answer("half", COMMIT);
        // A client greets only the brokers of topics that it has used.
        heir.send(message("rolled back"), ROLLBACK);
        Check.equal(List.of("half"), Rocket.texts(read(topic, 1)));
    }

    public void immunityPostponesTheFirstCheck() throws Exception {
        long start = System.currentTimeMillis();
        decider.send(message("half", "CHECK_IMMUNITY_TIME_IN_SECONDS", "4"), UNKNOWN);
        decider.awaitCheck("half");
        long waited = System.currentTimeMillis() - start;
        Check.that(waited >= 3990, "checked after only " + waited + " ms");
    }
}
