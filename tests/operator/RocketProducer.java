import static java.nio.charset.StandardCharsets.UTF_8;

import com.alibaba.fastjson.JSONObject;
import java.util.UUID;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Sends to a topic's first queue, and never decides a transaction. */
public final class RocketProducer implements TransactionListener {
    private final TransactionMQProducer producer = new TransactionMQProducer("producers");

    public RocketProducer(JSONObject options) throws MQClientException {
        producer.setNamesrvAddr(options.getString("address"));
        producer.setInstanceName(UUID.randomUUID().toString());
        producer.setSendMsgTimeout(15_000);
        producer.setTransactionListener(this);
        producer.start();
    }

    public String send(JSONObject options) throws Exception {
        byte[] body = options.getString("body").getBytes(UTF_8);
        Message message = new Message(options.getString("topic"), options.getString("tag"), body);
        if (options.containsKey("delay_ms")) {
            message.setDelayTimeMs(options.getLongValue("delay_ms"));
        }
        if (options.getBooleanValue("half")) {
            return producer.sendMessageInTransaction(message, null).getSendStatus().name();
        }
        return producer.send(message, (queues, sent, argument) -> queues.get(0), null).getSendStatus().name();
    }

    public void close() {
        producer.shutdown();
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        return LocalTransactionState.UNKNOW;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return LocalTransactionState.UNKNOW;
    }
}
