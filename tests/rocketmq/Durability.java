import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** The steps of test_durability.py. A message's lane is its queue. */
public final class Durability {
    private static final String END = "end";

    private final DefaultMQProducer producer;

    public Durability() throws MQClientException {
        producer = Rocket.producer();
    }

    public void send(String count) throws Exception {
        for (int number = 0; number < Integer.parseInt(count); number++) {
            Rocket.send(producer, number % Rocket.QUEUES, Rocket.message("" + number));
            System.out.println("confirmed " + number);
        }
    }

    @SuppressWarnings("deprecation") // Its replacement is missing from 4.9.
    public void take(String count) throws Exception {
        DefaultLitePullConsumer consumer = Rocket.pullConsumer(Rocket.queues(producer));
        Rocket.poll(consumer, Integer.parseInt(count)).forEach(Durability::print);
        consumer.commitSync();
        consumer.shutdown();
    }

    public void drain() throws Exception {
        // The topic must be there before anything is sent that would create it.
        List<MessageQueue> queues = Rocket.queues(producer);
        for (MessageQueue queue : queues) {
            producer.send(Rocket.message(END), queue);
        }
        DefaultLitePullConsumer consumer = Rocket.pullConsumer(queues);
        for (int ended = 0; ended < queues.size();) {
            for (MessageExt message : Rocket.poll(consumer, 1)) {
                if (Rocket.text(message).equals(END)) {
                    ended++;
                } else {
                    print(message);
                }
            }
        }
    }

    private static void print(MessageExt message) {
        System.out.println("received " + message.getQueueId() + " " + Rocket.text(message));
    }
}
