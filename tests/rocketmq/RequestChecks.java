import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.exception.RequestTimeoutException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.RequestCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Request and reply. */
public final class RequestChecks extends Scenario {
    private final BlockingQueue<MessageExt> requests;
    // Its heartbeats are not hastened: the one that comes with its first request must do.
    private final DefaultMQProducer requester = Rocket.producer();

    public RequestChecks() throws Exception {
        createTopic(1);
        requests = listen();
    }

    public void requestReturnsTheReply() throws Exception {
        var asking = Executors.newSingleThreadExecutor()
                .submit(() -> requester.request(message("问"), Check.TIMEOUT_MS));
        Check.equal(SendStatus.SEND_OK, answer(Check.next(requests)).getSendStatus());
        Message reply = asking.get();
        Check.equal(List.of("re: 问", "红"), List.of(Rocket.text(reply), reply.getProperty("colour")));
    }

    public void repliesFindTheirRequestsInAnyOrder() throws Exception {
        BlockingQueue<String> outcomes = new LinkedBlockingQueue<>();
        for (String text : List.of("a", "b")) {
            requester.request(message(text), new RequestCallback() {
                @Override
                public void onSuccess(Message reply) {
                    // 5.x also calls this, without a reply, when the request has been sent.
                    if (reply != null) {
                        outcomes.add(text + " " + Rocket.text(reply));
                    }
                }

                @Override
                public void onException(Throwable failure) {
                    outcomes.add(failure.toString());
                }
            }, Check.TIMEOUT_MS);
        }
        MessageExt first = Check.next(requests);
        answer(Check.next(requests));
        answer(first);
        Check.equal(Set.of("a re: a", "b re: b"), Set.of(Check.next(outcomes), Check.next(outcomes)));
    }

    public void replyToARequesterThatHasLeftIsRefused() throws Exception {
        Check.eachFails(Map.of("request", () -> requester.request(message("anyone?"), 3000)),
                RequestTimeoutException.class);
        requester.shutdown();
        MessageExt request = Check.next(requests);
        refused(1, () -> answer(request));
    }

    private SendResult answer(MessageExt request) throws Exception {
        Message reply = MessageUtil.createReplyMessage(request, ("re: " + Rocket.text(request)).getBytes(UTF_8));
        reply.putUserProperty("colour", "红");
        return producer.send(reply);
    }
}
