import java.util.Map;
import java.util.concurrent.Callable;

/** What a client of any protocol can do with a topic. */
interface Party {
    /** A text, and the property `word`. */
    record Note(String text, String word) {}

    void publish(String topic, String text, Map<String, Object> properties) throws Exception;

    /** Each call of the result waits for the next message, which must be marked as text. */
    Callable<Note> notes(String topic) throws Exception;
}
