import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.UUID;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Prints a topic's messages, each queue in order, until it is killed.
 *
 * <p>Arguments: the name server's HOST:PORT, the topic, the consumer group.
 */
public final class RocketListen {
    private RocketListen() {}

    public static void main(String[] args) throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(args[2]);
        consumer.setNamesrvAddr(args[0]);
        consumer.setInstanceName(UUID.randomUUID().toString());
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(args[1], "*");
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            messages.forEach(RocketListen::print);
            return ConsumeOrderlyStatus.SUCCESS;
        });
        consumer.start();
        System.out.println("listening; press Ctrl-C to stop");
    }

    private static void print(MessageExt message) {
        System.out.println("received " + new String(message.getBody(), UTF_8)
                + " queue " + message.getQueueId() + " offset " + message.getQueueOffset());
    }
}
