import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.common.message.Message;

/** The steps of test_crash.py, before and after the broker is killed. */
public final class Crash {
    public void leaveWorkUnfinished() throws Exception {
        DefaultMQProducer producer = Rocket.producer();
        producer.setDefaultTopicQueueNums(1);
        producer.send(Rocket.message("plain"));
        Rocket.queues(producer);
        Decider decider = new Decider(Check.NAME + "-deciders");
        decider.send(Rocket.message("rolled back"), LocalTransactionState.ROLLBACK_MESSAGE);
        decider.send(Rocket.message("undecided"), LocalTransactionState.UNKNOW);
        decider.send(Rocket.message("committed"), LocalTransactionState.COMMIT_MESSAGE);
        Check.equal(List.of("plain", "committed"), Rocket.texts(Rocket.read(producer, 2)));

        Message delayed = Rocket.message("delayed");
        delayed.setDelayTimeLevel(5);
        producer.send(delayed);
    }

    public void finishIt() throws Exception {
        Decider decider = new Decider(Check.NAME + "-deciders");
        // A decision that the broker forgot would show as an extra message.
        for (String text : List.of("rolled back", "undecided", "committed")) {
            decider.answer(text, LocalTransactionState.COMMIT_MESSAGE);
        }
        Rocket.queues(decider.producer);
        decider.send(Rocket.message("greeting"), LocalTransactionState.ROLLBACK_MESSAGE);
        DefaultMQProducer producer = Rocket.producer();
        Rocket.read(producer, 4);
        producer.send(Rocket.message("end"));
        Check.equal(List.of("committed", "delayed", "end", "plain", "undecided"),
                Rocket.texts(Rocket.read(producer, 5)).stream().sorted().toList());
    }
}
