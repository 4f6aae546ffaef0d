import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** RocketMQ's client. The senders share a connection, as the producers of one application do. */
final class RocketProtocol implements Protocol {
    static final int QUEUES = 8;
    // What one pull brings by default.
    private static final int LISTENER_BATCH = 32;
    private static final int TIMEOUT_MS = 20_000;
    private static final byte[] TOPIC_OPENER = "first".getBytes(US_ASCII);

    private final Options options;

    RocketProtocol(Options options) throws Exception {
        this.options = options;
        if (!options.phase().equals("drain")) {
            createTopic();
        }
    }

    @Override
    public Sender sender(int index, Window window) throws MQClientException {
        return new RocketSender(startProducer("senders", index), window);
    }

    @Override
    public AutoCloseable receiver(int index, Inbox inbox) throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(options.name() + "-" + index);
        configure(consumer, "receiver-" + index);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setConsumeMessageBatchMaxSize(LISTENER_BATCH);
        consumer.subscribe(options.name(), "*");
        if (options.orderly()) {
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
                deliver(messages, inbox);
                return ConsumeOrderlyStatus.SUCCESS;
            });
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                deliver(messages, inbox);
                return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
        }
        consumer.start();
        return consumer::shutdown;
    }

    private static void deliver(List<MessageExt> messages, Inbox inbox) {
        for (MessageExt message : messages) {
            if (!Arrays.equals(message.getBody(), TOPIC_OPENER)) {
                inbox.accept(message.getQueueId(), message.getBody());
            }
        }
    }

    /** The first send creates the topic. A consumer that starts before the route exists waits long to ask again. */
    private void createTopic() throws Exception {
        DefaultMQProducer producer = startProducer("opener", 0);
        check(producer.send(new Message(options.name(), TOPIC_OPENER)));
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(TIMEOUT_MS);
        while (routedQueues(producer) != QUEUES) {
            if (System.nanoTime() - deadline > 0) {
                throw new IllegalStateException("the topic has " + routedQueues(producer) + " queues, not " + QUEUES);
            }
            Thread.sleep(20);
        }
        producer.shutdown();
    }

    private int routedQueues(DefaultMQProducer producer) {
        try {
            return producer.fetchPublishMessageQueues(options.name()).size();
        } catch (MQClientException noRouteYet) {
            return 0;
        }
    }

    private DefaultMQProducer startProducer(String instance, int index) throws MQClientException {
        DefaultMQProducer producer = new DefaultMQProducer(options.name() + "-" + instance + "-" + index);
        configure(producer, instance);
        producer.setDefaultTopicQueueNums(QUEUES);
        producer.setSendMsgTimeout(TIMEOUT_MS);
        // A retry would hide a failure, or show as a duplicate.
        producer.setRetryTimesWhenSendFailed(0);
        producer.setRetryTimesWhenSendAsyncFailed(0);
        producer.start();
        return producer;
    }

    private void configure(ClientConfig client, String instance) {
        client.setNamesrvAddr(options.host() + ":" + options.nameServerPort());
        client.setInstanceName(options.name() + "-" + instance);
    }

    private static void check(SendResult result) {
        if (result.getSendStatus() != SendStatus.SEND_OK) {
            Load.fail(new IllegalStateException("a send ended in " + result.getSendStatus()));
        }
    }

    private final class RocketSender implements Sender, SendCallback {
        private final DefaultMQProducer producer;
        private final Window window;
        private final List<Message> batch = new ArrayList<>();

        RocketSender(DefaultMQProducer producer, Window window) {
            this.producer = producer;
            this.window = window;
        }

        @Override
        public void send(byte[] body, int key) throws Exception {
            Message message = new Message(options.name(), body);
            if (options.batch() > 1) {
                batch.add(message);
            } else if (options.window() > 1) {
                window.awaitRoom();
                producer.send(message, this);
            } else {
                check(producer.send(message));
            }
        }

        @Override
        public void flush() throws Exception {
            if (!batch.isEmpty()) {
                check(producer.send(batch));
                batch.clear();
            }
        }

        @Override
        public void close() {
            producer.shutdown();
        }

        @Override
        public void onSuccess(SendResult result) {
            check(result);
            window.confirm(1);
        }

        @Override
        public void onException(Throwable error) {
            Load.fail(error);
        }
    }
}
