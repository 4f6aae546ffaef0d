import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import com.rabbitmq.client.LongString;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;

/** RabbitMQ's client, on one confirming channel. */
final class AmqpParty implements Party {
    static final String TOPICS = "amq.topic";

    private Channel channel;

    /** A delivery. */
    record Got(Envelope envelope, BasicProperties properties, byte[] body) {
        String text() {
            return new String(body, UTF_8);
        }

        /** With strings as strings. */
        Map<String, Object> headers() {
            Map<String, Object> headers = new HashMap<>();
            if (properties.getHeaders() != null) {
                headers.putAll(properties.getHeaders());
            }
            headers.replaceAll((key, value) -> value instanceof LongString ? value.toString() : value);
            return headers;
        }
    }

    static BasicProperties.Builder plainText() {
        return new BasicProperties.Builder().contentType("text/plain").deliveryMode(2);
    }

    Channel channel() throws Exception {
        if (channel == null) {
            ConnectionFactory factory = new ConnectionFactory();
            factory.setUri("amqp://guest:guest@" + System.getProperty("amqp"));
            factory.setAutomaticRecoveryEnabled(false);
            channel = factory.newConnection().createChannel();
            channel.confirmSelect();
        }
        return channel;
    }

    void send(String exchange, String key, BasicProperties.Builder properties, byte[] body) throws Exception {
        channel().basicPublish(exchange, key, properties.build(), body);
        channel().waitForConfirmsOrDie(Check.TIMEOUT_MS);
    }

    void send(String exchange, String key, BasicProperties.Builder properties, String text) throws Exception {
        send(exchange, key, properties, text.getBytes(UTF_8));
    }

    void declare(String queue, Map<String, Object> arguments) throws Exception {
        channel().queueDeclare(queue, true, false, false, arguments);
    }

    /** Declares a queue, and returns the name of another that takes its dead letters. */
    String declareWithDeadLetters(String queue) throws Exception {
        String dead = queue + ".dead";
        declare(dead, Map.of());
        declare(queue, Map.of("x-dead-letter-exchange", "", "x-dead-letter-routing-key", dead));
        return dead;
    }

    Callable<Got> consume(String queue, boolean autoAck) throws Exception {
        BlockingQueue<Got> received = new LinkedBlockingQueue<>();
        channel().basicConsume(queue, autoAck, new DefaultConsumer(channel()) {
            @Override
            public void handleDelivery(String tag, Envelope envelope, BasicProperties properties, byte[] body) {
                received.add(new Got(envelope, properties, body));
            }
        });
        return () -> Check.next(received);
    }

    Callable<Got> subscribe(String exchange, String key, Map<String, Object> arguments) throws Exception {
        String queue = channel().queueDeclare().getQueue();
        channel().queueBind(queue, exchange, key, arguments);
        return consume(queue, true);
    }

    Callable<Got> subscribe(String topic) throws Exception {
        return subscribe(TOPICS, topic, Map.of());
    }

    @Override
    public void publish(String topic, String text, Map<String, Object> properties) throws Exception {
        send(TOPICS, topic, plainText().headers(properties), text);
    }

    @Override
    public Callable<Note> notes(String topic) throws Exception {
        Callable<Got> next = subscribe(topic);
        return () -> {
            Got got = next.call();
            Check.equal("text/plain", got.properties().getContentType());
            return new Note(got.text(), (String) got.headers().get("word"));
        };
    }
}
