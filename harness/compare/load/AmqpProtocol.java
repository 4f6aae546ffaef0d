import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import java.io.IOException;
import java.util.NavigableSet;
import java.util.concurrent.ConcurrentSkipListSet;

/** RabbitMQ's client, with confirms and a connection for each sender and receiver. A topic is a key on amq.topic. */
final class AmqpProtocol implements Protocol {
    private static final String TOPICS = "amq.topic";
    private static final int PREFETCH = 1000;

    private final Options options;
    private final ConnectionFactory factory = new ConnectionFactory();

    AmqpProtocol(Options options) {
        this.options = options;
        factory.setHost(options.host());
        factory.setPort(options.amqpPort());
        factory.setAutomaticRecoveryEnabled(false);
    }

    @Override
    public Sender sender(int index, Window window) throws Exception {
        Channel channel = openChannel();
        NavigableSet<Long> unconfirmed = new ConcurrentSkipListSet<>();
        channel.confirmSelect();
        channel.addConfirmListener((tag, multiple) -> {
            NavigableSet<Long> confirmed = unconfirmed.subSet(multiple ? 0 : tag, true, tag, true);
            int count = confirmed.size();
            confirmed.clear();
            window.confirm(count);
        }, (tag, multiple) -> Load.fail(new IOException("the broker refused message " + tag)));
        AMQP.BasicProperties properties = new AMQP.BasicProperties.Builder()
                .contentType("text/plain").deliveryMode(options.persistent() ? 2 : 1).build();
        return new Sender() {
            @Override
            public void send(byte[] body, int key) throws Exception {
                window.awaitRoom();
                unconfirmed.add(channel.getNextPublishSeqNo());
                channel.basicPublish(options.topic() ? TOPICS : "", options.name(), properties, body);
            }

            @Override
            public void close() throws IOException {
                channel.getConnection().close();
            }
        };
    }

    @Override
    public AutoCloseable receiver(int index, Inbox inbox) throws Exception {
        Channel channel = openChannel();
        String queue = options.topic() ? options.name() + "-" + index : options.name();
        channel.queueDeclare(queue, true, false, false, null);
        if (options.topic()) {
            channel.queueBind(queue, TOPICS, options.name());
        }
        channel.basicQos(PREFETCH);
        channel.basicConsume(queue, false, new DefaultConsumer(channel) {
            @Override
            public void handleDelivery(String consumer, Envelope envelope, AMQP.BasicProperties properties, byte[] body)
                    throws IOException {
                // First, because the last delivery ends the run and closes the channel.
                if (envelope.getDeliveryTag() % options.ackEvery() == 0) {
                    channel.basicAck(envelope.getDeliveryTag(), true);
                }
                inbox.accept(0, body);
            }
        });
        return () -> {
            channel.queueDelete(queue);
            channel.getConnection().close();
        };
    }

    private Channel openChannel() throws Exception {
        Connection connection = factory.newConnection();
        Channel channel = connection.createChannel();
        channel.addShutdownListener(cause -> {
            if (!cause.isInitiatedByApplication()) {
                Load.fail(cause);
            }
        });
        return channel;
    }
}
