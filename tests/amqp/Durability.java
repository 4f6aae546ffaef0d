import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConfirmListener;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.GetResponse;
import java.io.IOException;
import java.util.Map;
import java.util.NavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.Semaphore;

/** The steps of test_durability.py. A message's lane is its priority. */
public final class Durability {
    private final Channel channel;

    public Durability() throws Exception {
        ConnectionFactory factory = Amqp.factory();
        factory.setAutomaticRecoveryEnabled(false);
        channel = factory.newConnection().createChannel();
        channel.queueDeclare(Check.NAME, true, false, false, Map.of("x-max-priority", 9));
        channel.confirmSelect();
    }

    public void send(String count) throws Exception {
        Semaphore window = new Semaphore(200);
        NavigableMap<Long, Integer> unconfirmed = new ConcurrentSkipListMap<>();
        channel.addConfirmListener(new ConfirmListener() {
            @Override
            public void handleAck(long tag, boolean multiple) {
                Map<Long, Integer> confirmed = unconfirmed.subMap(multiple ? 0 : tag, true, tag, true);
                confirmed.values().forEach(number -> System.out.println("confirmed " + number));
                window.release(confirmed.size());
                confirmed.clear();
            }

            @Override
            public void handleNack(long tag, boolean multiple) {
                System.err.println("the broker refused publish " + tag);
                System.exit(1);
            }
        });
        for (int number = 0; number < Integer.parseInt(count); number++) {
            window.acquire();
            unconfirmed.put(channel.getNextPublishSeqNo(), number);
            publish(number, 2);
        }
        channel.waitForConfirmsOrDie(Check.TIMEOUT_MS);
    }

    public void sendTransient() throws Exception {
        publish(0, 1);
        channel.waitForConfirmsOrDie(Check.TIMEOUT_MS);
    }

    public void take(String count) throws IOException {
        for (int i = 0; i < Integer.parseInt(count); i++) {
            Check.that(takeOne(), "the queue is empty");
        }
        channel.getConnection().close();
    }

    public void drain() throws IOException {
        boolean more = true;
        while (more) {
            more = takeOne();
        }
    }

    private void publish(int number, int deliveryMode) throws IOException {
        var properties = new AMQP.BasicProperties.Builder().deliveryMode(deliveryMode).priority(number % 4);
        channel.basicPublish("", Check.NAME, properties.build(), Integer.toString(number).getBytes(UTF_8));
    }

    private boolean takeOne() throws IOException {
        GetResponse got = channel.basicGet(Check.NAME, false);
        if (got != null) {
            System.out.println("received " + got.getProps().getPriority() + " " + new String(got.getBody(), UTF_8));
            channel.basicAck(got.getEnvelope().getDeliveryTag(), false);
        }
        return got != null;
    }
}
