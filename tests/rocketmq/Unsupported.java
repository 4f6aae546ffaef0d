import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;

/** Features that must fail until plaitmq has them. */
public final class Unsupported implements TransactionListener {
    private static final Map<String, Check.Action> FEATURES = Map.of(
            "delay levels", () -> sendWith("DELAY", "1"),
            "timers", () -> sendWith("TIMER_DELAY_SEC", "1"),
            "transactions", () -> {
                TransactionMQProducer producer = new TransactionMQProducer(Check.NAME);
                producer.setTransactionListener(new Unsupported());
                Rocket.start(producer).sendMessageInTransaction(Rocket.message("half"), null);
            },
            "SQL92 filters", () -> {
                DefaultMQPushConsumer consumer = Rocket.pushConsumer(Check.NAME);
                consumer.subscribe(Rocket.TOPIC, MessageSelector.bySql("colour = 'red'"));
                Rocket.listen(consumer);
            });

    public void eachIsRefused() throws Exception {
        // A consumer checks its filter only if the topic exists.
        Rocket.producer().send(Rocket.message("plain"));
        Check.eachFails(FEATURES, MQClientException.class, MQBrokerException.class);
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        return LocalTransactionState.COMMIT_MESSAGE;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return LocalTransactionState.COMMIT_MESSAGE;
    }

    private static void sendWith(String property, String value) throws Exception {
        Message message = Rocket.message("later");
        MessageAccessor.putProperty(message, property, value);
        Rocket.producer().send(message);
    }
}
