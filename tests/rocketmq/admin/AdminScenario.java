/** A scenario whose topic of two queues is made by mqadmin. */
abstract class AdminScenario extends Scenario {
    /** The first two columns of clusterList. */
    private static String[] names;

    final String cluster;
    final String broker;

    AdminScenario() throws Exception {
        cluster = names()[0];
        broker = names()[1];
        updateTopic("-r 2 -w 2");
        Rocket.queues(producer, topic);
    }

    void updateTopic(String options) throws Exception {
        Mqadmin.expect("updateTopic -c " + cluster + " -t " + topic + " " + options, "success");
    }

    /** Waits until a command prints each of `phrases`. */
    static String await(String command, String... phrases) throws Exception {
        return once(() -> Mqadmin.expect(command, phrases));
    }

    /** Waits until consumerProgress shows these offsets for the first queue. */
    String awaitProgress(int brokerOffset, int consumerOffset) throws Exception {
        String offsets = "%d %d %d ".formatted(brokerOffset, consumerOffset, brokerOffset - consumerOffset);
        return await("consumerProgress -g " + group, topic + " " + broker + " 0 " + offsets);
    }

    private static synchronized String[] names() throws Exception {
        if (names == null) {
            names = Mqadmin.run("clusterList -m").lines().filter(line -> !line.startsWith("#"))
                    .findFirst().orElseThrow().split(" ");
        }
        return names;
    }
}
