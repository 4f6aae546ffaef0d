import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import java.io.IOException;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** Short forms of the client's calls, in the API that 4.6.0 already had. */
final class Amqp {
    /** A delivery with a text body. */
    record Message(Envelope envelope, AMQP.BasicProperties properties, String body) {
        long tag() {
            return envelope.getDeliveryTag();
        }
    }

    private Amqp() {}

    static ConnectionFactory factory() throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri("amqp://" + Check.ADDRESS);
        return factory;
    }

    static Channel channel() throws Exception {
        return factory().newConnection().createChannel();
    }

    static AMQP.BasicProperties.Builder persistent() {
        return new AMQP.BasicProperties.Builder().deliveryMode(2);
    }

    static void send(Channel channel, String exchange, String key, String body) throws IOException {
        channel.basicPublish(exchange, key, persistent().build(), body.getBytes(UTF_8));
    }

    static BlockingQueue<Message> consume(Channel channel, String queue, boolean autoAck) throws IOException {
        BlockingQueue<Message> messages = new LinkedBlockingQueue<>();
        channel.basicConsume(queue, autoAck, new DefaultConsumer(channel) {
            @Override
            public void handleDelivery(String tag, Envelope envelope, AMQP.BasicProperties properties, byte[] body) {
                messages.add(new Message(envelope, properties, new String(body, UTF_8)));
            }
        });
        return messages;
    }
}
