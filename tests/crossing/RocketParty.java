import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** RocketMQ's client. */
final class RocketParty implements Party {
    private static final String CREATION = "creation";

    private DefaultMQProducer producer;

    static <T extends ClientConfig> T configure(T client) {
        client.setNamesrvAddr(System.getProperty("rocketmq"));
        client.setInstanceName(Clients.unique());
        return client;
    }

    static <T extends DefaultMQProducer> T start(T producer) throws Exception {
        configure(producer).setSendMsgTimeout(20_000);
        producer.start();
        return producer;
    }

    static Message message(String topic, String text, Map<String, Object> properties) {
        Message message = new Message(topic, text.getBytes(UTF_8));
        message.putUserProperty("contentType", "text/plain");
        // Unlike putUserProperty, this takes TAGS and KEYS too.
        properties.forEach((key, value) -> message.getProperties().put(key, value.toString()));
        return message;
    }

    static String text(Message message) {
        return message.getBody() == null ? "" : new String(message.getBody(), UTF_8);
    }

    DefaultMQProducer producer() throws Exception {
        if (producer == null) {
            producer = start(new DefaultMQProducer(Clients.unique()));
        }
        return producer;
    }

    /** Sends a first message, which this class's consumers pass over. Call it before others subscribe. */
    void create(String topic, int queues) throws Exception {
        producer().setDefaultTopicQueueNums(queues);
        send(new Message(topic, CREATION.getBytes(UTF_8)));
    }

    void send(Message message) throws Exception {
        Check.equal(SendStatus.SEND_OK, producer().send(message).getSendStatus());
    }

    /** The messages of each queue come in order. */
    Callable<MessageExt> consume(String group, String topic, MessageSelector filter) throws Exception {
        DefaultMQPushConsumer consumer = configure(new DefaultMQPushConsumer(group));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setConsumeThreadMin(1);
        consumer.setConsumeThreadMax(1);
        consumer.subscribe(topic, filter);
        BlockingQueue<MessageExt> received = new LinkedBlockingQueue<>();
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.stream().filter(message -> !text(message).equals(CREATION)).forEach(received::add);
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        return () -> Check.next(received);
    }

    Callable<MessageExt> consume(String topic) throws Exception {
        return consume(Clients.unique(), topic, MessageSelector.byTag("*"));
    }

    @SuppressWarnings("deprecation") // Client 4.9 deprecates maxOffset and has nothing in its place.
    long countDeadLetters(String group) throws Exception {
        try {
            return producer().maxOffset(producer().fetchPublishMessageQueues("%DLQ%" + group).get(0));
        } catch (MQClientException noTopicYet) {
            return 0;
        }
    }

    @Override
    public void publish(String topic, String text, Map<String, Object> properties) throws Exception {
        send(message(topic, text, properties));
    }

    @Override
    public Callable<Note> notes(String topic) throws Exception {
        Callable<MessageExt> next = consume(topic);
        return () -> {
            MessageExt message = next.call();
            Check.equal("text/plain", message.getProperty("contentType"));
            return new Note(text(message), message.getProperty("word"));
        };
    }
}
