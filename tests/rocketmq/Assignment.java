import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;

/** Consumers of 5.x that ask the broker which queues are theirs. */
public final class Assignment extends Scenario {
    public void brokerSharesOutTheQueues() throws Exception {
        createTopic(4);
        DefaultMQPushConsumer leaver = assigned();
        var members = List.of(Rocket.listen(assigned()), Rocket.listen(leaver));
        awaitShares(members, 2L, 2L);
        leaver.shutdown();
        awaitShares(members, 4L, 0L);
        // A popped message would carry a receipt.
        Check.equal(null, Check.next(members.get(0)).getProperty("POP_CK"));
    }

    private DefaultMQPushConsumer assigned() throws Exception {
        DefaultMQPushConsumer consumer = consumer(group);
        // By reflection, since this file is compiled for 4.x too.
        DefaultMQPushConsumer.class.getMethod("setClientRebalance", boolean.class).invoke(consumer, false);
        return consumer;
    }
}
