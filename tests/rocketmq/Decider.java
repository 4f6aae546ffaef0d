import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** A transactional producer whose local transactions end as it is told, and which keeps its check-backs. */
final class Decider implements TransactionListener {
    final BlockingQueue<MessageExt> checked = new LinkedBlockingQueue<>();
    final TransactionMQProducer producer;
    private final Map<String, LocalTransactionState> answers = new ConcurrentHashMap<>();

    Decider(String group) {
        producer = new TransactionMQProducer(group);
        producer.setTransactionListener(this);
        Scenario.start(producer);
    }

    SendResult send(Message message, LocalTransactionState outcome) throws MQClientException {
        SendResult result = producer.sendMessageInTransaction(message, outcome);
        Check.equal(SendStatus.SEND_OK, result.getSendStatus());
        return result;
    }

    /** Sets the answer to the next check of the message with this text. Other answers are "unknown". */
    void answer(String text, LocalTransactionState outcome) {
        answers.put(text, outcome);
    }

    /** Waits for a check of the message with this text. */
    MessageExt awaitCheck(String text) throws InterruptedException {
        while (true) {
            MessageExt message = Check.next(checked);
            if (Rocket.text(message).equals(text)) {
                return message;
            }
        }
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object outcome) {
        return (LocalTransactionState) outcome;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        LocalTransactionState answer = answers.remove(Rocket.text(message));
        checked.add(message);
        return answer == null ? LocalTransactionState.UNKNOW : answer;
    }
}
