"""RocketMQ's command-line tool, and the signed requests whose code comes with it."""

import pytest

from tests.support.rocketmq import checks_by_class

CHECKS = checks_by_class("rocketmq/admin")
# RocketMQ 5 renamed fields that mqadmin 4 uses for these. plaitmq knows both names.
BROKEN_ON_THE_PEER = {
    ("rocketmq-tools-4.9", "TopicChecks.clusterListShowsTheBroker"),
    ("rocketmq-tools-4.9", "GroupChecks.deletedGroupStartsAfresh"),
}

pytestmark = pytest.mark.parametrize("library", ["rocketmq-tools-4.9", "rocketmq-tools-5.3"])


@pytest.mark.parametrize("subject", CHECKS)
def test_mqadmin(request, run_checks, library, subject, tmp_path):
    left_out = BROKEN_ON_THE_PEER if request.config.option.peer else ()
    checks = [check for check in CHECKS[subject] if (library, check) not in left_out]
    # mqadmin 4 does nothing without this file.
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/logback_tools.xml").write_text("<configuration/>")
    run_checks(checks, f"-Drocketmq.home.dir={tmp_path}", directory="admin")


@pytest.mark.plaitmq_only("the peer has no users")
def test_signed_requests(run_checks):
    checks = ["Signed.guestSendsConsumesAndLooksUp", "Signed.wrongSecretIsRefused"]
    run_checks(checks, directory="admin")
