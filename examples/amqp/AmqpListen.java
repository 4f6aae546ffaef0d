import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;

/**
 * Prints what is published to a topic until Enter is pressed.
 *
 * <p>Arguments: HOST:PORT, a binding key on amq.topic.
 */
public final class AmqpListen {
    private AmqpListen() {}

    public static void main(String[] args) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri("amqp://guest:guest@" + args[0]);
        Connection connection = factory.newConnection();
        try {
            Channel channel = connection.createChannel();
            String queue = channel.queueDeclare().getQueue();
            channel.queueBind(queue, "amq.topic", args[1]);
            channel.basicConsume(queue, true, new DefaultConsumer(channel) {
                @Override
                public void handleDelivery(
                        String tag, Envelope envelope, AMQP.BasicProperties properties, byte[] body) {
                    System.out.println("received " + new String(body, UTF_8));
                }
            });
            System.out.println("listening; press Enter to stop");
            System.in.read();
        } finally {
            connection.close();
        }
    }
}
