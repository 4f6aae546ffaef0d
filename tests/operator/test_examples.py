"""The operator's side of the programs in examples/."""

from contextlib import closing

from tests.support.java import JavaClient, finish

CALL = "updateStock(long 1200839005, int 75)"


def test_failed_call_is_read_and_sent_back_with_two_commands(api, broker, cli, jms, tmp_path):
    bystander = jms(clientID="audit").consume("topic://distribution.product")
    with closing(JavaClient(broker, "openwire", "spring-jms-5", "", tmp_path)) as spring:
        failing = spring.example("SpringListen", "roll-back")
        failing.wait_for_lines("listening")
        [sent] = finish(spring.example("SpringPublish", 1)).lines("sent ")
        sent = dict(field.split("=", 1) for field in sent.split("\t"))
        api.dead_letters(1)
        failing.close_stdin()
        finish(failing)

        for table in cli("dlq", "list"), cli("messages", "ActiveMQ.DLQ"):
            assert CALL in table
        assert "distribution.product" in cli("dlq", "list")
        [letter] = cli.json("messages", "ActiveMQ.DLQ")
        assert (letter["summary"], letter["body_type"]) == (CALL, "java-object")
        assert letter["headers"]["message_id"] == sent["id"]
        assert letter["headers"]["correlation_id"] == sent["correlationId"]
        death = letter["dead_letter"]
        assert (death["topic"], death["attempts"]) == ("distribution.product", 3)
        assert "warehouse" in death["origin"]
        assert api.messages(dead_letters=True, text="1200839005")[0]["id"] == letter["id"]

        cli("dlq", "retry", "--all", "--yes")
        assert api.get("dead-letters") == []
        spring.example("SpringListen", "work").wait_for_lines("stock updated")
    assert bystander.receive()["id"] == sent["id"]
    [audit] = [each for each in api.get("queues")["items"] if "audit" in each["name"]]
    assert audit["enqueued"] == 1


def test_each_state_is_listed(api, broker, cli, tmp_path):
    with closing(JavaClient(broker, "openwire", "activemq-5.9", "", tmp_path)) as client:
        program = client.example("JmsStates", "states")
        program.wait_for_lines("ready")
        states = {
            "held": "receive ordered",
            "behind": "ordered",
            "taken": "receive transaction",
            "uncommitted": "send transaction",
            "later": "delayed",
            "waiting": "visible",
        }
        api.expect("states", **states)
        assert api.dead_letters(1)[0]["body"] == "spent"
        cli("pause", "states")
        api.expect("states", **states | {"behind": "ordered paused", "waiting": "paused"})
        program.close_stdin()
        finish(program)
