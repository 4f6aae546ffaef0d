/** What a run needs from a client library. */
interface Protocol {
    static Protocol named(String name, Options options) throws Exception {
        return switch (name) {
            case "amqp" -> new AmqpProtocol(options);
            case "jms" -> new JmsProtocol(options);
            case "rocketmq" -> new RocketProtocol(options);
            default -> throw new IllegalArgumentException("unknown protocol: " + name);
        };
    }

    /** Opens a sender. If it does not await each confirm, it reports them to the window. */
    Sender sender(int index, Window window) throws Exception;

    /** Subscribes, and returns what ends the subscription. */
    AutoCloseable receiver(int index, Inbox inbox) throws Exception;

    /** Used by one thread. */
    interface Sender {
        void send(byte[] body, int key) throws Exception;

        /** Ends a batch of sends. */
        default void flush() throws Exception {}

        void close() throws Exception;
    }

    /** Takes deliveries. Order holds only within a partition, which is 0 except in RocketMQ. */
    interface Inbox {
        void accept(int partition, byte[] body);
    }
}
