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
public final class SendChecks extends Scenario {
    public void messageArrivesWithItsIdsAndProperties() throws Exception {
        roundTrip(producer);
    }

    public void vipChannelWorksLikeTheMainOne() throws Exception {
        DefaultMQProducer vip = new DefaultMQProducer(group);
        vip.setVipChannelEnabled(true);
        roundTrip(start(vip));
    }

    public void firstSendCreatesTheTopicWithTheQueuesAskedFor() throws Exception {
        producer.setDefaultTopicQueueNums(2);
        producer.send(message("0"));
        Check.equal(2, Rocket.queues(producer, topic).size());
    }

    public void asynchronousAndOneWaySendsArrive() throws Exception {
        producer.send(message("0"));
        BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
        for (String text : Check.numbers(1, 20)) {
            producer.send(message(text), new SendCallback() {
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
            producer.sendOneway(message(text));
        }
        Check.equal(Set.copyOf(Check.numbers(0, 40)), Set.copyOf(Rocket.texts(read(topic, 40))));
    }

    public void batchTakesConsecutiveOffsetsOfOneQueue() throws Exception {
        SendResult result = producer.send(Check.numbers(0, 12).stream().map(this::message).toList());
        Check.equal(0L, result.getQueueOffset());
        Check.equal(12, result.getOffsetMsgId().split(",").length);
        List<MessageExt> messages = read(topic, 12);
        Check.equal(Check.numbers(0, 12), Rocket.texts(messages));
        for (MessageExt message : messages) {
            Check.equal(result.getMessageQueue().getQueueId(), message.getQueueId());
            Check.equal(Rocket.text(message), Long.toString(message.getQueueOffset()));
        }
    }

    public void compressedBodyArrivesWholeInEveryCodec() throws Exception {
        createTopic(1);
        String text = "消息".repeat(200_000);
        for (String codec : List.of("LZ4", "ZSTD", "ZLIB")) {
            System.setProperty("rocketmq.message.compressType", codec);
            start(new DefaultMQProducer(group)).send(message(text));
        }
        List<MessageExt> messages = read(topic, 3);
        Check.that(List.of(text, text, text).equals(Rocket.texts(messages)), "a body changed");
        Check.equal(List.of(1, 2, 3), messages.stream().map(each -> each.getSysFlag() >> 8 & 7).toList());
    }

    private void roundTrip(DefaultMQProducer sender) throws Exception {
        Message sent = message("消息");
        sent.setTags("tag");
        sent.setKeys(List.of("one", "two"));
        sent.setFlag(7);
        sent.putUserProperty("colour", "红");
        SendResult result = Rocket.send(sender, 2, sent);

        MessageClientExt got = (MessageClientExt) read(topic, 1).get(0);
        Check.equal(List.of(topic, "消息", "tag", "one two", 7, "红"), List.of(got.getTopic(),
                Rocket.text(got), got.getTags(), got.getKeys(), got.getFlag(), got.getUserProperty("colour")));
        Check.equal(List.of(result.getMsgId(), result.getOffsetMsgId(), 2, 0L, 0), List.of(got.getMsgId(),
                got.getOffsetMsgId(), got.getQueueId(), got.getQueueOffset(), got.getReconsumeTimes()));
        Check.that(Math.abs(got.getStoreTimestamp() - got.getBornTimestamp()) < Check.TIMEOUT_MS, "odd store time");
    }
}
