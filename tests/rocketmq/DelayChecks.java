import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;

/** Delay levels, which are those of test_client.py, and timers. */
public final class DelayChecks extends Scenario {
    /** RocketMQ rounds a timer down to the second. */
    private static final long TIMER_PRECISION_MS = 1000;

    private final BlockingQueue<MessageExt> received;

    public DelayChecks() throws Exception {
        createTopic(1);
        received = listen();
        // A consumer that is still starting would hide an early delivery.
        send("ready");
        Check.next(received);
    }

    public void delayLevelHoldsTheMessageBack() throws Exception {
        checkHeld(3000, "DELAY", "2");
    }

    public void levelBeyondTheLastMeansTheLast() throws Exception {
        checkHeld(4000, "DELAY", "99");
    }

    public void delayedMessageTakesItsOffsetWhenDue() throws Exception {
        send("later", "DELAY", "5");
        send("now");
        for (String expected : List.of("now 1", "later 2")) {
            MessageExt message = Check.next(received);
            Check.equal(expected, Rocket.text(message) + " " + message.getQueueOffset());
        }
    }

    public void timerInSecondsOutranksTheOthers() throws Exception {
        checkHeld(3000 - TIMER_PRECISION_MS, "TIMER_DELAY_SEC", "3", "TIMER_DELAY_MS", "1", "TIMER_DELIVER_MS", "1");
    }

    public void timerInMillisecondsOutranksATimeOfDelivery() throws Exception {
        checkHeld(3000 - TIMER_PRECISION_MS, "TIMER_DELAY_MS", "3000", "TIMER_DELIVER_MS", "1");
    }

    public void timeOfDeliveryHoldsTheMessageBack() throws Exception {
        checkHeld(3000 - TIMER_PRECISION_MS, "TIMER_DELIVER_MS", "" + (System.currentTimeMillis() + 3000));
    }

    public void timeOfDeliveryInThePastMeansNow() throws Exception {
        send("overdue", "TIMER_DELIVER_MS", "1");
        send("now");
        Check.equal(List.of("ready", "overdue", "now"), Rocket.texts(read(topic, 3)));
    }

    public void timerOfMoreThanThreeDaysIsRefused() throws Exception {
        send("accepted", "TIMER_DELAY_SEC", "" + TimeUnit.HOURS.toSeconds(71));
        refused(13, () -> send("too late", "TIMER_DELAY_SEC", "" + TimeUnit.HOURS.toSeconds(73)));
    }

    public void timerThatIsNoNumberIsRefused() throws Exception {
        refused(13, () -> send("whenever", "TIMER_DELAY_MS", "soon"));
    }

    private void checkHeld(long leastMs, String... properties) throws Exception {
        long start = System.currentTimeMillis();
        SendResult sent = send("later", properties);
        MessageExt got = Check.next(received);
        long held = System.currentTimeMillis() - start;
        Check.that(held >= leastMs - 10, "delivered after only " + held + " ms");
        Check.equal(List.of("later", topic, sent.getMsgId(), 0),
                List.of(Rocket.text(got), got.getTopic(), got.getMsgId(), got.getReconsumeTimes()));
    }
}
