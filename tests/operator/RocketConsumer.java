import static java.nio.charset.StandardCharsets.UTF_8;

import com.alibaba.fastjson.JSONObject;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;

/** A push consumer. Until it is repaired, it fails on bodies that begin with "bad" and hangs on "stuck". */
public final class RocketConsumer {
    private final DefaultMQPushConsumer consumer;
    private final List<String> consumed = new CopyOnWriteArrayList<>();
    private final CountDownLatch broken = new CountDownLatch(1);

    public RocketConsumer(JSONObject options) throws MQClientException {
        consumer = new DefaultMQPushConsumer(options.getString("group"));
        consumer.setNamesrvAddr(options.getString("address"));
        consumer.setInstanceName(options.getString("instance"));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(options.getString("topic"), options.getString("tags"));
        if (options.containsKey("retries")) {
            consumer.setMaxReconsumeTimes(options.getIntValue("retries"));
        }
        if (options.getBooleanValue("orderly")) {
            consumer.setSuspendCurrentQueueTimeMillis(100);
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> handle(messages)
                    ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> handle(messages)
                    ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS : ConsumeConcurrentlyStatus.RECONSUME_LATER);
        }
        consumer.start();
    }

    public List<String> consumed() {
        return consumed;
    }

    public void repair() {
        broken.countDown();
    }

    /** Does now what the client does every five seconds. */
    @SuppressWarnings("deprecation")
    public void commit() {
        consumer.getDefaultMQPushConsumerImpl().persistConsumerOffset();
    }

    public void close() {
        consumer.shutdown();
        repair();
    }

    private boolean handle(List<MessageExt> messages) {
        String body = new String(messages.get(0).getBody(), UTF_8);
        if (body.startsWith("stuck")) {
            try {
                broken.await();
            } catch (InterruptedException e) {
                return false;
            }
        }
        return !(body.startsWith("bad") && broken.getCount() > 0) && consumed.add(body);
    }
}
