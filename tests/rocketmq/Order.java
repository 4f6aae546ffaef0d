import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileOutputStream;
import java.io.PrintStream;
import java.util.concurrent.Executors;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.remoting.exception.RemotingException;

/** The programs of test_order.py. Each runs until its standard input is closed. */
public final class Order {
    private static final int QUEUES = 8;

    /** Sends round after round of "KEY ROUND", each message until it is confirmed. */
    public void send(String keys) throws Exception {
        DefaultMQProducer producer = Scenario.start(new DefaultMQProducer(Check.NAME));
        producer.setDefaultTopicQueueNums(QUEUES);
        var closed = Executors.newSingleThreadExecutor().submit(() -> System.in.read());
        for (int round = 0; !closed.isDone(); round++) {
            for (int key = 0; key < Integer.parseInt(keys); key++) {
                while (!sent(producer, key, round)) {
                    Thread.sleep(100);
                }
                Thread.sleep(3);
            }
            System.out.println("sent " + round);
        }
    }

    /** Appends "MEMBER KEY ROUND" to a file that all members share, which thus has the order of their work. */
    public void consume(String member, String file) throws Exception {
        // The timing of locks, which order depends on, is left as it is.
        System.setProperty("rocketmq.client.rebalance.waitInterval", "2000");
        try (PrintStream work = new PrintStream(new FileOutputStream(file, true))) {
            DefaultMQPushConsumer consumer = Scenario.hasten(Rocket.pushConsumer(Check.NAME));
            consumer.subscribe(Rocket.TOPIC, "*");
            // Otherwise the client unlocks its queues while its listener is still at work.
            consumer.setAwaitTerminationMillisWhenShutdown(Check.TIMEOUT_MS);
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
                work.writeBytes((member + " " + Rocket.text(messages.get(0)) + "\n").getBytes(UTF_8));
                return ConsumeOrderlyStatus.SUCCESS;
            });
            consumer.start();
            System.in.read();
            consumer.shutdown();
        }
    }

    private static boolean sent(DefaultMQProducer producer, int key, int round) throws Exception {
        try {
            Rocket.send(producer, key % QUEUES, Rocket.message(key + " " + round));
            return true;
        } catch (MQClientException | MQBrokerException | RemotingException brokerIsDown) {
            return false;
        }
    }
}
