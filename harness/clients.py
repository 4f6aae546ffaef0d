"""The Java client libraries of each protocol, and the examples written for them."""

from pathlib import Path

from harness import java
from harness.paths import ROOT

# Names from classpaths.toml. The first of each protocol is its default.
LIBRARIES = {
    "amqp": ["amqp-4.6", "amqp-5.39"],
    "openwire": ["activemq-5.9", "activemq-5.19", "activemq-6.4"],
    "rocketmq": ["rocketmq-5.3", "rocketmq-4.9", "rocketmq-5.5"],
}
AMQP_APPLICATIONS = ["spring-amqp", "perf-test"]
JMS_APPLICATIONS = ["spring-jms-5", "spring-jms-7", "activemq-old-wire"]
CROSSING_LIBRARIES = ["crossing-new", "crossing-old"]
EXAMPLES = {source.stem: source for source in sorted(ROOT.glob("examples/*/*.java"))}


def example_libraries(example: str) -> list[str]:
    """The libraries that an example runs on, its default first."""
    # Spring 6 dropped RemoteInvocation.
    if example.startswith("Spring"):
        return ["spring-jms-5"]
    return LIBRARIES[EXAMPLES[example].parent.name]


def client_command(library: str, sources: list[Path], home: Path, *arguments: str) -> list[str]:
    """Compiles `sources` against `library` and returns the command that runs them."""
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    return java.command(java.build(library, sources), home, *quick_start, *arguments)
