import static java.nio.charset.StandardCharsets.UTF_8;

import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.JSONObject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.util.HashMap;
import java.util.Map;

/** Lets tests create clients and call their methods: a line of JSON in, and one out. See remote.py. */
public final class Remote {
    private Remote() {}

    public static void main(String[] args) throws Exception {
        PrintStream answers = new PrintStream(System.out, true, UTF_8);
        System.setOut(System.err);
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        Map<String, Object> clients = new HashMap<>();
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            JSONObject answer = new JSONObject();
            try {
                answer.put("result", call(clients, JSON.parseObject(line)));
            } catch (InvocationTargetException e) {
                answer.put("error", e.getCause().toString());
            }
            answers.println(answer);
        }
        System.exit(0);
    }

    private static Object call(Map<String, Object> clients, JSONObject request) throws ReflectiveOperationException {
        String id = request.getString("id");
        String method = request.getString("method");
        JSONObject options = request.getJSONObject("options");
        Object client = clients.get(id);
        if (client == null) {
            clients.put(id, Class.forName(method).getConstructor(JSONObject.class).newInstance(options));
            return null;
        } else if (options.isEmpty()) {
            return client.getClass().getMethod(method).invoke(client);
        }
        return client.getClass().getMethod(method, JSONObject.class).invoke(client, options);
    }
}
