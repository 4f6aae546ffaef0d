import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;

/** The client of test_advertise.py. */
public final class Forwarded extends Scenario {
    @SuppressWarnings("deprecation") // The replacement is mqadmin's library.
    public void sendReceiveAndLookUp(String text) throws Exception {
        createTopic(1);
        SendResult sent = send(text);
        MessageExt received = Check.next(listen());
        Check.equal(text, Rocket.text(received));
        Check.equal(text, Rocket.text(producer.viewMessage(topic, sent.getOffsetMsgId())));
        System.out.println("offset id " + sent.getOffsetMsgId());
    }
}
