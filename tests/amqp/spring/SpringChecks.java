import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.core.AnonymousQueue;
import org.springframework.amqp.core.BindingBuilder;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageListener;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.core.TopicExchange;
import org.springframework.amqp.rabbit.config.RetryInterceptorBuilder;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.core.RabbitAdmin;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.amqp.rabbit.retry.RejectAndDontRequeueRecoverer;
import org.springframework.amqp.support.converter.SimpleMessageConverter;

/** Spring AMQP's template and listener container. */
public final class SpringChecks {
    private static final String QUEUE = Check.NAME;
    private static final String OTHER = Check.NAME + "-other";

    private final CachingConnectionFactory factory = new CachingConnectionFactory();
    private final RabbitAdmin admin = new RabbitAdmin(factory);
    private final RabbitTemplate template = new RabbitTemplate(factory);
    private final BlockingQueue<Message> heard = new LinkedBlockingQueue<>();

    public SpringChecks() {
        factory.setAddresses(Check.ADDRESS);
        template.setReceiveTimeout(Check.TIMEOUT_MS);
        template.setReplyTimeout(Check.TIMEOUT_MS);
    }

    public void containerListensToAnAnonymousQueue() throws Exception {
        Check.equal(null, admin.getQueueInfo(QUEUE));
        var exchange = new TopicExchange(QUEUE);
        var queue = new AnonymousQueue();
        admin.declareExchange(exchange);
        admin.declareQueue(queue);
        admin.declareBinding(BindingBuilder.bind(queue).to(exchange).with("order.*"));
        container(queue.getName(), heard::add).start();
        template.invoke(oneChannel -> {
            Check.numbers(0, 600).forEach(body -> oneChannel.convertAndSend(QUEUE, "order.new", body));
            return null;
        });
        for (String body : Check.numbers(0, 600)) {
            Check.equal(body, text(Check.next(heard)));
        }
    }

    public void exhaustedRetriesEndInADeadLetter() {
        admin.declareQueue(dyingInto(QUEUE, OTHER).build());
        admin.declareQueue(QueueBuilder.durable(OTHER).build());
        var container = container(QUEUE, message -> {
            heard.add(message);
            throw new IllegalStateException("always fails");
        });
        container.setAdviceChain(RetryInterceptorBuilder.stateless().maxRetries(2).backOffOptions(10, 1, 10)
                .recoverer(new RejectAndDontRequeueRecoverer()).build());
        container.start();
        template.convertAndSend(QUEUE, "poison");
        Message dead = template.receive(OTHER);
        Check.equal(List.of("poison", 3), List.of(text(dead), heard.size()));
        Check.equal("rejected", dead.getMessageProperties().getXDeathHeader().get(0).get("reason"));
    }

    public void retryThroughAWaitingQueueIsCounted() throws Exception {
        admin.declareQueue(dyingInto(QUEUE, OTHER).build());
        admin.declareQueue(dyingInto(OTHER, QUEUE).ttl(20).build());
        container(QUEUE, message -> {
            heard.add(message);
            throw new AmqpRejectAndDontRequeueException("not yet");
        }).start();
        template.convertAndSend(QUEUE, "again");
        for (long count = 0; count < 4; count++) {
            Check.equal(count, Check.next(heard).getMessageProperties().getRetryCount());
        }
    }

    public void callIsAnsweredByDirectReplyTo() {
        admin.declareQueue(QueueBuilder.durable(QUEUE).build());
        container(QUEUE, request -> {
            String replyTo = request.getMessageProperties().getReplyTo();
            Check.that(replyTo.startsWith("amq.rabbitmq.reply-to."), "Spring fell back to " + replyTo);
            template.send(replyTo, new Message(request.getBody(), request.getMessageProperties()));
        }).start();
        for (String body : Check.numbers(0, 20)) {
            Check.equal(body, template.convertSendAndReceive(QUEUE, body));
        }
    }

    public void failedTransactedListenerSendsNothing() {
        admin.declareQueue(QueueBuilder.durable(QUEUE).build());
        admin.declareQueue(QueueBuilder.durable(OTHER).build());
        template.setChannelTransacted(true);
        AtomicBoolean failed = new AtomicBoolean();
        var container = container(QUEUE, message -> {
            template.convertAndSend(OTHER, "redelivered " + message.getMessageProperties().isRedelivered());
            if (!failed.getAndSet(true)) {
                throw new IllegalStateException("fails once");
            }
        });
        container.setChannelTransacted(true);
        container.start();
        template.convertAndSend(QUEUE, "work");
        Check.equal("redelivered true", template.receiveAndConvert(OTHER));
    }

    public void returnIsPairedWithItsConfirm() throws Exception {
        factory.setPublisherConfirmType(CachingConnectionFactory.ConfirmType.CORRELATED);
        factory.setPublisherReturns(true);
        template.setMandatory(true);
        CorrelationData sent = new CorrelationData();
        template.convertAndSend("amq.direct", QUEUE, "unroutable", sent);
        Check.that(sent.getFuture().get(Check.TIMEOUT_MS, TimeUnit.MILLISECONDS).ack(), "not confirmed");
        Check.equal(312, sent.getReturned().getReplyCode());
    }

    private SimpleMessageListenerContainer container(String queue, MessageListener listener) {
        var container = new SimpleMessageListenerContainer(factory);
        container.setQueueNames(queue);
        container.setMessageListener(listener);
        return container;
    }

    private static QueueBuilder dyingInto(String queue, String target) {
        return QueueBuilder.durable(queue).deadLetterExchange("").deadLetterRoutingKey(target);
    }

    private static Object text(Message message) {
        return new SimpleMessageConverter().fromMessage(message);
    }
}
