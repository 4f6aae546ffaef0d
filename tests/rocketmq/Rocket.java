import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Shorthand for the RocketMQ checks. Unless named, the topic and the group bear the test's name. */
final class Rocket {
    static final String TOPIC = Check.NAME;
    static final int QUEUES = 4;

    private Rocket() {}

    static <T extends ClientConfig> T configure(T client) {
        client.setNamesrvAddr(Check.ADDRESS);
        client.setInstanceName(UUID.randomUUID().toString());
        return client;
    }

    static DefaultMQProducer producer() throws MQClientException {
        return start(new DefaultMQProducer(Check.NAME));
    }

    static <T extends DefaultMQProducer> T start(T producer) throws MQClientException {
        configure(producer).setSendMsgTimeout(20_000);
        producer.start();
        return producer;
    }

    static Message message(String text) {
        return new Message(TOPIC, text.getBytes(UTF_8));
    }

    static String text(Message message) {
        return new String(message.getBody(), UTF_8);
    }

    static List<String> texts(List<MessageExt> messages) {
        return messages.stream().map(Rocket::text).toList();
    }

    static SendResult send(DefaultMQProducer producer, int queue, Message message) throws Exception {
        SendResult result = producer.send(message, (queues, sent, argument) -> queues.get(queue), null);
        Check.equal(SendStatus.SEND_OK, result.getSendStatus());
        return result;
    }

    static List<MessageQueue> queues(DefaultMQProducer producer) throws Exception {
        return queues(producer, TOPIC);
    }

    /** The topic's queues in order, once the name server knows them. */
    static List<MessageQueue> queues(DefaultMQProducer producer, String topic) throws Exception {
        List<MessageQueue> queues = new ArrayList<>();
        Check.eventually("the topic's route", () -> {
            try {
                return queues.addAll(producer.fetchPublishMessageQueues(topic));
            } catch (MQClientException notYet) {
                return false;
            }
        });
        return queues.stream().sorted().toList();
    }

    static DefaultMQPushConsumer pushConsumer(String group) {
        DefaultMQPushConsumer consumer = configure(new DefaultMQPushConsumer(group));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        return consumer;
    }

    static DefaultMQPushConsumer broadcasting(DefaultMQPushConsumer consumer) {
        // The enum is in another package in 4.x, so it cannot be named.
        consumer.setMessageModel(Enum.valueOf(consumer.getMessageModel().getDeclaringClass(), "BROADCASTING"));
        return consumer;
    }

    /** Starts `consumer` with a concurrent listener, and returns what that receives. */
    static BlockingQueue<MessageExt> listen(DefaultMQPushConsumer consumer) throws MQClientException {
        BlockingQueue<MessageExt> received = new LinkedBlockingQueue<>();
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            received.addAll(messages);
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        return received;
    }

    static DefaultLitePullConsumer pullConsumer(List<MessageQueue> queues) throws MQClientException {
        return pullConsumer(Check.NAME, queues);
    }

    /** Starts a consumer of `queues` that commits only when told to. */
    static DefaultLitePullConsumer pullConsumer(String group, List<MessageQueue> queues) throws MQClientException {
        DefaultLitePullConsumer consumer = configure(new DefaultLitePullConsumer(group));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setAutoCommit(false);
        consumer.setPullBatchSize(5);
        consumer.start();
        consumer.assign(queues);
        return consumer;
    }

    /** Polls until it has at least `count` messages. */
    static List<MessageExt> poll(DefaultLitePullConsumer consumer, int count) {
        List<MessageExt> messages = new ArrayList<>();
        while (messages.size() < count) {
            Check.that(messages.addAll(consumer.poll(Check.TIMEOUT_MS)), "timed out after " + messages.size());
        }
        return messages;
    }

    /** The first `count` messages of the topic. */
    static List<MessageExt> read(DefaultMQProducer producer, int count) throws Exception {
        return poll(pullConsumer(queues(producer)), count);
    }
}
