"""A backlog of JMS message groups, whose index is read and written at random."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from harness.compare.java_load import JavaLoad
from harness.compare.java_workloads import Workload
from harness.compare.suite import Settings
from harness.scale.broker import fresh_broker
from harness.scale.report import Row, megabytes
from harness.scale.watch import watch


def groups(messages: int) -> Iterator[Row]:
    for keys in (1000, messages // 2):
        options = f"batch=500 receivers=4 split=groups keys={keys}"
        workload, cells = Workload("groups", "", "jms", "jms", options), {}
        # Here the seconds only bound the wait for a phase.
        settings = Settings(["plaitmq"], messages / 10_000, 0, 1)
        with fresh_broker() as broker, closing(JavaLoad(broker, settings)) as load:
            for phase in ("fill", "drain"):
                cost = watch(broker, partial(load.run, workload, f"phase={phase} count={messages}"))
                cells[phase.title()] = f"{messages / cost.seconds:,.0f} msg/s"
                cells[f"Peak anonymous, {phase}"] = megabytes(cost.peak_anonymous_bytes)
        yield Row("1 KiB messages in", f"{keys:,} groups", cells)
