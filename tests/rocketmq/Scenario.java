import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.MQAdmin;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MQPullConsumer;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** A topic, a group and a producer that belong to one check, so that checks can share a JVM. */
abstract class Scenario {
    private static final AtomicInteger COUNT = new AtomicInteger();

    final String topic = Check.NAME + "-" + COUNT.incrementAndGet() + "-topic";
    final String group = topic.replace("-topic", "-group");
    final DefaultMQProducer producer = start(new DefaultMQProducer(group));

    /** By default clients look at routes and send heartbeats every 30 s, and commit every 5 s. */
    static <T extends ClientConfig> T hasten(T client) {
        client.setPollNameServerInterval(1000);
        client.setHeartbeatBrokerInterval(1000);
        client.setPersistConsumerOffsetInterval(500);
        return client;
    }

    static <T extends DefaultMQProducer> T start(T producer) {
        try {
            return Rocket.start(hasten(producer));
        } catch (MQClientException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Creates the topic, and returns its queues. */
    List<MessageQueue> createTopic(int queues) throws Exception {
        // 5.x has a fourth parameter, for attributes.
        Method create = Stream.of(MQAdmin.class.getMethods()).filter(each -> each.getName().equals("createTopic"))
                .min(Comparator.comparing(Method::getParameterCount)).orElseThrow();
        create.invoke(producer, Arrays.copyOf(new Object[] {"TBW102", topic, queues}, create.getParameterCount()));
        return Rocket.queues(producer, topic);
    }

    Message message(String text) {
        return new Message(topic, text.getBytes(UTF_8));
    }

    /** A message with properties, given as name, value, name, value. They may be system properties. */
    Message message(String text, String... properties) {
        Message message = message(text);
        for (int i = 0; i < properties.length; i += 2) {
            MessageAccessor.putProperty(message, properties[i], properties[i + 1]);
        }
        return message;
    }

    /** Sends to the first queue. */
    SendResult send(String text, String... properties) throws Exception {
        return Rocket.send(producer, 0, message(text, properties));
    }

    /** A subscriber to the whole topic that is yet to be started. */
    DefaultMQPushConsumer consumer(String consumerGroup) throws MQClientException {
        DefaultMQPushConsumer consumer = hasten(Rocket.pushConsumer(consumerGroup));
        consumer.subscribe(topic, "*");
        return consumer;
    }

    BlockingQueue<MessageExt> listen() throws MQClientException {
        return Rocket.listen(consumer(group));
    }

    /** Starts the old kind of pull consumer, which makes single pulls and shows their answers. */
    @SuppressWarnings("deprecation")
    static MQPullConsumer pullConsumer(String consumerGroup) throws MQClientException {
        var consumer = new org.apache.rocketmq.client.consumer.DefaultMQPullConsumer(consumerGroup);
        hasten(Rocket.configure(consumer)).start();
        return consumer;
    }

    /** At least the first `count` messages of a topic, read outside `group`. */
    List<MessageExt> read(String name, int count) throws Exception {
        DefaultLitePullConsumer reader = Rocket.pullConsumer(group + "-reader", Rocket.queues(producer, name));
        return Rocket.poll(reader, count);
    }

    /** The texts of the next `count` messages, in any order. */
    static Set<String> take(BlockingQueue<MessageExt> received, int count) throws InterruptedException {
        Set<String> texts = new HashSet<>();
        for (int i = 0; i < count; i++) {
            texts.add(Rocket.text(Check.next(received)));
        }
        return texts;
    }

    /** Waits until one message to each queue is shared out among the members as `expected` says. */
    void awaitShares(List<BlockingQueue<MessageExt>> members, Long... expected) throws Exception {
        Check.eventually("shares of " + List.of(expected), () -> {
            String round = UUID.randomUUID().toString();
            List<MessageQueue> queues = Rocket.queues(producer, topic);
            for (MessageQueue queue : queues) {
                producer.send(message(round), queue);
            }
            Callable<List<Long>> shares = () -> members.stream()
                    .map(each -> each.stream().map(Rocket::text).filter(round::equals).count()).toList();
            Check.eventually("one from each queue",
                    () -> shares.call().stream().reduce(0L, Long::sum) >= queues.size());
            return shares.call().equals(List.of(expected));
        });
    }

    /** Waits until `action` stops throwing, as it does while an index or a route catches up. */
    static <T> T once(Callable<T> action) throws Exception {
        long deadline = System.currentTimeMillis() + Check.TIMEOUT_MS;
        while (true) {
            try {
                return action.call();
            } catch (MQClientException | MQBrokerException | AssertionError notYet) {
                if (System.currentTimeMillis() > deadline) {
                    throw notYet;
                }
                Thread.sleep(200);
            }
        }
    }

    /** Asserts that the broker answers `action` with the error `code`. */
    static void refused(int code, Check.Action action) throws Exception {
        try {
            action.run();
        } catch (MQBrokerException e) {
            Check.equal(code, e.getResponseCode());
            return;
        } catch (MQClientException e) {
            Check.equal(code, e.getResponseCode());
            return;
        }
        throw new AssertionError("succeeded, where code " + code + " was expected");
    }
}
