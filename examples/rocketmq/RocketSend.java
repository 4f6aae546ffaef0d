import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.UUID;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.MessageQueueSelector;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;

/**
 * Sends ten messages, creating the topic if need be.
 *
 * <p>Arguments: the name server's HOST:PORT, the topic, and optionally an order id. With an id all
 * ten go to the queue that it selects, and so stay in order. Without, they spread over the queues.
 */
public final class RocketSend {
    private static final MessageQueueSelector BY_ID =
            (queues, message, id) -> queues.get((Integer) id % queues.size());

    private RocketSend() {}

    public static void main(String[] args) throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer("order-producers");
        producer.setNamesrvAddr(args[0]);
        producer.setInstanceName(UUID.randomUUID().toString());
        // The first send also loads most of the client, which is slow on a busy machine.
        producer.setSendMsgTimeout(10_000);
        producer.start();
        try {
            for (int step = 0; step < 10; step++) {
                Message message = new Message(args[1], ("step" + step).getBytes(UTF_8));
                SendResult result = args.length > 2
                        ? producer.send(message, BY_ID, Integer.valueOf(args[2]))
                        : producer.send(message);
                System.out.printf("%s queue %d offset %d%n",
                        result.getSendStatus(), result.getMessageQueue().getQueueId(), result.getQueueOffset());
            }
        } finally {
            producer.shutdown();
        }
    }
}
