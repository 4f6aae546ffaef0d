import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;

/** Every way of sending stores what was sent. */
public final class SendChecks {
    public void messageArrivesWithItsIdsAndProperties() throws Exception {
        roundTrip(Rocket.producer());
    }

    public void binaryHeadersWorkLikeJsonOnes() throws Exception {
        System.setProperty("rocketmq.serialize.type", "ROCKETMQ");
        roundTrip(Rocket.producer());
    }

    public void vipChannelWorksLikeTheMainOne() throws Exception {
        System.setProperty("com.rocketmq.sendMessageWithVIPChannel", "true");
        roundTrip(Rocket.producer());
    }

    public void firstSendCreatesTheTopicWithTheQueuesAskedFor() throws Exception {
        DefaultMQProducer producer = Rocket.producer();
        producer.setDefaultTopicQueueNums(2);
        producer.send(Rocket.message("0"));
        Check.equal(2, Rocket.queues(producer).size());
    }

    public void asynchronousAndOneWaySendsArrive() throws Exception {
        DefaultMQProducer producer = Rocket.producer();
        producer.send(Rocket.message("0"));
        BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
        for (String text : Check.numbers(1, 20)) {
            producer.send(Rocket.message(text), new SendCallback() {
                @Override
                public void onSuccess(SendResult result) {
                    outcomes.add(result.getSendStatus());
                }

                @Override
                public void onException(Throwable failure) {
                    outcomes.add(failure);
                }
            });
            Check.equal(SendStatus.SEND_OK, Check.next(outcomes));
        }
        for (String text : Check.numbers(20, 40)) {
            producer.sendOneway(Rocket.message(text));
        }
        Check.equal(Set.copyOf(Check.numbers(0, 40)), Set.copyOf(Rocket.texts(Rocket.read(producer, 40))));
    }

    public void batchTakesConsecutiveOffsetsOfOneQueue() throws Exception {
        DefaultMQProducer producer = Rocket.producer();
        SendResult result = producer.send(Check.numbers(0, 12).stream().map(Rocket::message).toList());
        Check.equal(0L, result.getQueueOffset());
        Check.equal(12, result.getOffsetMsgId().split(",").length);
        List<MessageExt> messages = Rocket.read(producer, 12);
        Check.equal(Check.numbers(0, 12), Rocket.texts(messages));
        for (MessageExt message : messages) {
            Check.equal(result.getMessageQueue().getQueueId(), message.getQueueId());
            Check.equal(Rocket.text(message), Long.toString(message.getQueueOffset()));
        }
    }

    public void compressedBodyArrivesWhole() throws Exception {
        DefaultMQProducer producer = Rocket.producer();
        String text = "消息".repeat(200_000);
        producer.send(Rocket.message(text));
        Check.that(List.of(text).equals(Rocket.texts(Rocket.read(producer, 1))), "the body changed");
    }

    private static void roundTrip(DefaultMQProducer producer) throws Exception {
        Message sent = Rocket.message("消息");
        sent.setTags("tag");
        sent.setKeys(List.of("one", "two"));
        sent.setFlag(7);
        sent.putUserProperty("colour", "红");
        SendResult result = Rocket.send(producer, 2, sent);

        MessageClientExt got = (MessageClientExt) Rocket.read(producer, 1).get(0);
        Check.equal(List.of(Rocket.TOPIC, "消息", "tag", "one two", 7, "红"), List.of(got.getTopic(),
                Rocket.text(got), got.getTags(), got.getKeys(), got.getFlag(), got.getUserProperty("colour")));
        Check.equal(List.of(result.getMsgId(), result.getOffsetMsgId(), 2, 0L, 0), List.of(got.getMsgId(),
                got.getOffsetMsgId(), got.getQueueId(), got.getQueueOffset(), got.getReconsumeTimes()));
        Check.that(Math.abs(got.getStoreTimestamp() - got.getBornTimestamp()) < Check.TIMEOUT_MS, "odd store time");
    }
}
