import java.util.List;
import java.util.UUID;

/** A check's own name, and its client of each protocol. */
abstract class Clients {
    static final String TEXT = "订单 café 🚀";
    /** Sent last, so that a reader knows that nothing else is coming without having to wait. */
    static final String END = "end";

    final String name = unique();
    final AmqpParty amqp = new AmqpParty();
    final JmsParty jms = new JmsParty("");
    final RocketParty rocket = new RocketParty();
    final List<Party> parties = List.of(amqp, jms, rocket);

    static String unique() {
        return "t" + UUID.randomUUID().toString().replace("-", "");
    }
}
