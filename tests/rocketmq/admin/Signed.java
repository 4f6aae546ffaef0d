import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.remoting.RPCHook;

/** Clients that sign their requests. In 4.x the signing code comes with the tools. */
public final class Signed extends Scenario {
    public Signed() throws Exception {
        createTopic(1);
    }

    @SuppressWarnings("deprecation") // The replacement of queryMessage is mqadmin's library.
    public void guestSendsConsumesAndLooksUp() throws Exception {
        DefaultMQProducer signer = start(new DefaultMQProducer(group, guest("guest")));
        signer.send(message("签名", "KEYS", "订单"));
        signer.send(List.of(message("a"), message("b")));

        DefaultMQPushConsumer consumer = Rocket.configure(new DefaultMQPushConsumer(group, guest("guest"),
                new DefaultMQPushConsumer().getAllocateMessageQueueStrategy()));
        consumer.subscribe(topic, "*");
        Check.equal(Set.of("签名", "a", "b"), take(Rocket.listen(consumer), 3));
        var found = once(() -> signer.queryMessage(topic, "订单", 32, 0, Long.MAX_VALUE));
        Check.equal(List.of("签名"), Rocket.texts(found.getMessageList()));
    }

    public void wrongSecretIsRefused() throws Exception {
        DefaultMQProducer signer = start(new DefaultMQProducer(group, guest("mistyped")));
        Check.eachFails(Map.of("send", () -> signer.send(message("refused"))),
                MQClientException.class, MQBrokerException.class);
        Check.equal(0L, send("first").getQueueOffset());
    }

    private static RPCHook guest(String secret) {
        return new AclClientRPCHook(new SessionCredentials("guest", secret));
    }
}
