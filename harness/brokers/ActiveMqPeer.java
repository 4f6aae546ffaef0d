import java.io.File;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.ConstantPendingMessageLimitStrategy;
import org.apache.activemq.broker.region.policy.DeadLetterStrategy;
import org.apache.activemq.broker.region.policy.DiscardingDeadLetterStrategy;
import org.apache.activemq.broker.region.policy.IndividualDeadLetterStrategy;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.broker.region.policy.SharedDeadLetterStrategy;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** Runs ActiveMQ Classic on KahaDB. Arguments: the address to listen on, the data directory. */
public final class ActiveMqPeer {
    private ActiveMqPeer() {}

    public static void main(String[] args) throws Exception {
        BrokerService broker = new BrokerService();
        broker.addConnector(args[0]);
        broker.setDataDirectoryFile(new File(args[1]));
        broker.setSchedulerSupport(true);
        broker.setUseJmx(false);
        broker.setDestinationPolicy(policies());
        broker.start();
        broker.waitUntilStarted();
        System.out.println("ready");
        broker.waitUntilStopped();
    }

    /** The equivalent of tests/openwire/policies.toml. */
    private static PolicyMap policies() {
        PolicyMap policies = new PolicyMap();
        policies.put(new ActiveMQQueue("individual.>"), entry(new IndividualDeadLetterStrategy()));
        policies.put(new ActiveMQTopic("individual.>"), entry(new IndividualDeadLetterStrategy()));
        policies.put(new ActiveMQQueue("discard.*"), entry(new DiscardingDeadLetterStrategy()));

        SharedDeadLetterStrategy brief = new SharedDeadLetterStrategy();
        brief.setExpiration(2000);
        policies.put(new ActiveMQQueue("retention.>"), entry(brief));

        // The configuration that ActiveMQ ships has this limit on every topic.
        ConstantPendingMessageLimitStrategy limit = new ConstantPendingMessageLimitStrategy();
        limit.setLimit(1000);
        PolicyEntry limited = new PolicyEntry();
        limited.setPendingMessageLimitStrategy(limit);
        policies.put(new ActiveMQTopic("distribution.>"), limited);
        return policies;
    }

    private static PolicyEntry entry(DeadLetterStrategy deadLetters) {
        PolicyEntry entry = new PolicyEntry();
        entry.setDeadLetterStrategy(deadLetters);
        return entry;
    }
}
