import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.annotation.SelectorType;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalRequestCallback;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQReplyListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** A Spring Boot application with rocketmq-spring's starter. Its listeners share a topic, by tag. */
public final class SpringChecks {
    private static final String TOPIC = Check.NAME;
    private static final ApplicationContext CONTEXT = new SpringApplicationBuilder(Application.class)
            .properties(Map.of("rocketmq.name-server", Check.ADDRESS, "rocketmq.producer.group", Check.NAME,
                    "rocketmq.producer.send-message-timeout", 20_000)).run();

    private final RocketMQTemplate template = CONTEXT.getBean(RocketMQTemplate.class);

    public void objectsReachAnOrderlyListenerInOrder() throws Exception {
        for (String step : Check.numbers(0, 20)) {
            template.syncSendOrderly(TOPIC + ":order", Map.of("step", step, "item", "茶"), "order-1");
        }
        for (String step : Check.numbers(0, 20)) {
            Check.equal(Map.of("step", step, "item", "茶"), Check.next(CONTEXT.getBean(Orders.class).received));
        }
    }

    public void headersAreSeenByAnSqlSelector() throws Exception {
        for (String colour : List.of("blue", "red")) {
            template.syncSendOrderly(TOPIC, MessageBuilder.withPayload(colour).setHeader("colour", colour).build(), "");
        }
        Check.equal("red", Check.next(CONTEXT.getBean(Reds.class).received));
    }

    public void listenerThatThrowsGetsTheMessageAgain() throws Exception {
        template.convertAndSend(TOPIC + ":flaky", "again");
        BlockingQueue<Integer> counts = CONTEXT.getBean(Flaky.class).reconsumeTimes;
        Check.equal(List.of(0, 1), List.of(Check.next(counts), Check.next(counts)));
    }

    public void requestGetsTheListenersReturnValue() throws Exception {
        // The starter comes with a 5.3 client, whose blocking request never waits for the reply.
        BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
        template.sendAndReceive(TOPIC + ":ask", "问", new RocketMQLocalRequestCallback<String>() {
            @Override
            public void onSuccess(String reply) {
                outcomes.add(reply);
            }

            @Override
            public void onException(Throwable failure) {
                outcomes.add(failure);
            }
        }, Check.TIMEOUT_MS);
        Check.equal("re: 问", Check.next(outcomes));
    }

    public void transactionsEndAsTheirListenerSays() throws Exception {
        for (RocketMQLocalTransactionState outcome : List.of(RocketMQLocalTransactionState.ROLLBACK,
                RocketMQLocalTransactionState.COMMIT, RocketMQLocalTransactionState.UNKNOWN)) {
            Message<String> message = MessageBuilder.withPayload(outcome.name()).build();
            template.sendMessageInTransaction(TOPIC + ":pay", message, outcome);
        }
        BlockingQueue<String> received = CONTEXT.getBean(Payments.class).received;
        Check.equal(Set.of("COMMIT", "UNKNOWN"), Set.of(Check.next(received), Check.next(received)));
    }

    /** The application. It names its beans, as the default package cannot be scanned. */
    @EnableAutoConfiguration
    @Import({Orders.class, Reds.class, Flaky.class, Answers.class, Payments.class, Transactions.class})
    static class Application {}

    /** A listener that keeps what it gets. */
    abstract static class Inbox<T> {
        final BlockingQueue<T> received = new LinkedBlockingQueue<>();
    }

    /** Takes JSON objects in order. */
    @RocketMQMessageListener(topic = "${name}", consumerGroup = "${name}-orders", selectorExpression = "order",
            consumeMode = ConsumeMode.ORDERLY)
    static class Orders extends Inbox<Map<String, String>> implements RocketMQListener<Map<String, String>> {
        @Override
        public void onMessage(Map<String, String> order) {
            received.add(order);
        }
    }

    /** Selects by a header. */
    @RocketMQMessageListener(topic = "${name}", consumerGroup = "${name}-reds", selectorType = SelectorType.SQL92,
            selectorExpression = "colour = 'red'", consumeMode = ConsumeMode.ORDERLY)
    static class Reds extends Inbox<String> implements RocketMQListener<String> {
        @Override
        public void onMessage(String text) {
            received.add(text);
        }
    }

    /** Fails the first time. */
    @RocketMQMessageListener(topic = "${name}", consumerGroup = "${name}-flaky", selectorExpression = "flaky")
    static class Flaky implements RocketMQListener<MessageExt> {
        final BlockingQueue<Integer> reconsumeTimes = new LinkedBlockingQueue<>();

        @Override
        public void onMessage(MessageExt message) {
            reconsumeTimes.add(message.getReconsumeTimes());
            if (message.getReconsumeTimes() == 0) {
                throw new IllegalStateException("not yet");
            }
        }
    }

    /** Replies. */
    @RocketMQMessageListener(topic = "${name}", consumerGroup = "${name}-answers", selectorExpression = "ask")
    static class Answers implements RocketMQReplyListener<String, String> {
        @Override
        public String onMessage(String question) {
            return "re: " + question;
        }
    }

    /** Takes what transactions commit. */
    @RocketMQMessageListener(topic = "${name}", consumerGroup = "${name}-payments", selectorExpression = "pay")
    static class Payments extends Inbox<String> implements RocketMQListener<String> {
        @Override
        public void onMessage(String text) {
            received.add(text);
        }
    }

    /** Ends a transaction as its argument says, and commits when asked later. */
    @RocketMQTransactionListener
    static class Transactions implements RocketMQLocalTransactionListener {
        @Override
        @SuppressWarnings("rawtypes") // As the interface has it.
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object outcome) {
            return (RocketMQLocalTransactionState) outcome;
        }

        @Override
        @SuppressWarnings("rawtypes")
        public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
            return RocketMQLocalTransactionState.COMMIT;
        }
    }
}
