import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.ConnectionFactory;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.QueueBrowser;
import javax.jms.Session;
import org.apache.activemq.jms.pool.PooledConnectionFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.jms.listener.SimpleMessageListenerContainer;

/** Spring JMS, set up as applications set it up. */
public final class SpringChecks {
    private final ConnectionFactory plain = Jms.factory(Jms.REDELIVER_AT_ONCE);
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

    public void templateSendsBrowsesAndReceivesOnAConnectionEach() {
        JmsTemplate template = template(plain);
        template.convertAndSend(Jms.QUEUE, "text");
        template.convertAndSend(Jms.QUEUE, Map.of("size", 3), message -> {
            message.setStringProperty("kind", "map");
            return message;
        });
        Check.equal(2, template.browse(Jms.QUEUE, (session, browser) -> count(browser)));
        Check.equal(Map.of("size", 3), template.receiveSelectedAndConvert(Jms.QUEUE, "kind = 'map'"));
        Check.equal("text", template.receiveAndConvert(Jms.QUEUE));
    }

    public void sendAndReceiveGetsEachReply() throws Exception {
        start(new DefaultMessageListenerContainer(), plain, Jms.QUEUE,
                (request, session) -> Jms.send(session, request.getJMSReplyTo(), "re " + Jms.text(request)));
        CachingConnectionFactory caching = new CachingConnectionFactory(plain);
        CheckRunner.closeAfterwards(caching::destroy);
        for (ConnectionFactory factory : List.of(plain, caching, pool())) {
            for (String text : Check.numbers(0, 5)) {
                Message reply = template(factory).sendAndReceive(Jms.QUEUE, session -> session.createTextMessage(text));
                Check.equal("re " + text, Jms.text(reply));
            }
        }
    }

    public void defaultContainerSharesAQueueAmongItsConsumers() throws Exception {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConcurrency("2-5");
        container.setSessionTransacted(true);
        expectEachOnce(container, plain);
    }

    public void defaultContainerWorksOnAPoolWithoutCaching() throws Exception {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setCacheLevel(DefaultMessageListenerContainer.CACHE_NONE);
        container.setSessionTransacted(true);
        expectEachOnce(container, pool());
    }

    public void simpleContainerSharesAQueueAmongItsConsumers() throws Exception {
        SimpleMessageListenerContainer container = new SimpleMessageListenerContainer();
        container.setConcurrentConsumers(5);
        expectEachOnce(container, plain);
    }

    public void failingTransactedListenerMakesADeadLetterAndSendsNothing() throws Exception {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setSessionTransacted(true);
        container.setErrorHandler(error -> heard.add(error.getMessage()));
        start(container, plain, Jms.QUEUE, (message, session) -> {
            Jms.send(session, Jms.queue("out"), Jms.text(message));
            if (Jms.text(message).equals("bad")) {
                throw new IllegalArgumentException("bad");
            }
        });
        Jms.send(Jms.session(), Jms.QUEUE, List.of("bad", "good"));
        Check.equal(List.of("bad"), new DeadLetters().take(1));
        Check.equal("good", template(plain).receiveAndConvert(Jms.queue("out")));
        Check.eventually("seven failures", () -> heard.size() == 7);
        Check.equal(List.of(), Jms.drain(Jms.queue("out")));
    }

    public void durableContainerCatchesUp() throws Exception {
        for (String text : List.of("while listening", "while away")) {
            SimpleMessageListenerContainer container = new SimpleMessageListenerContainer();
            container.setClientId(Check.NAME);
            container.setDurableSubscriptionName("spring");
            start(container, plain, Jms.TOPIC, this::hear);
            if (text.equals("while listening")) {
                template(plain).convertAndSend(Jms.TOPIC, text);
            }
            Check.equal(text, Check.next(heard));
            container.shutdown();
            template(plain).convertAndSend(Jms.TOPIC, "while away");
        }
    }

    public void defaultContainerRecoversFromACrash() throws Exception {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setRecoveryInterval(100);
        start(container, plain, Jms.QUEUE, this::hear);
        template(plain).convertAndSend(Jms.QUEUE, "before");
        Check.equal("before", Check.next(heard));
        CheckRunner.crashBroker();
        template(plain).convertAndSend(Jms.QUEUE, "after");
        Check.eventually("the message sent after the crash", () -> heard.contains("after"));
    }

    private void expectEachOnce(AbstractMessageListenerContainer container, ConnectionFactory factory)
            throws Exception {
        start(container, factory, Jms.QUEUE, this::hear);
        JmsTemplate template = template(pool());
        Check.numbers(0, 40).forEach(text -> template.convertAndSend(Jms.QUEUE, text));
        Check.eventually("forty messages", () -> heard.size() >= 40);
        container.shutdown();
        Check.equal(Jms.sorted(Check.numbers(0, 40)), Jms.sorted(List.copyOf(heard)));
        Check.equal(List.of(), Jms.drain());
    }

    private void hear(Message message, Session session) throws JMSException {
        heard.add(Jms.text(message));
    }

    private ConnectionFactory pool() {
        PooledConnectionFactory pool = new PooledConnectionFactory();
        pool.setConnectionFactory(plain);
        pool.setMaxConnections(2);
        CheckRunner.closeAfterwards(pool::stop);
        return pool;
    }

    private static void start(AbstractMessageListenerContainer container, ConnectionFactory factory,
            Destination destination, SessionAwareMessageListener<Message> listener) {
        if (container instanceof DefaultMessageListenerContainer polling) {
            // Shutting down waits for a poll to end.
            polling.setReceiveTimeout(100);
        }
        container.setConnectionFactory(factory);
        container.setDestination(destination);
        container.setMessageListener(listener);
        container.afterPropertiesSet();
        container.start();
        CheckRunner.closeAfterwards(container::shutdown);
    }

    private static JmsTemplate template(ConnectionFactory factory) {
        JmsTemplate template = new JmsTemplate(factory);
        template.setReceiveTimeout(Check.TIMEOUT_MS);
        return template;
    }

    private static int count(QueueBrowser browser) throws JMSException {
        Enumeration<?> messages = browser.getEnumeration();
        return Collections.list(messages).size();
    }
}
