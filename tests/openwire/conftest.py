import pytest

from tests.openwire.checks import CheckRunner


@pytest.fixture(scope="session")
def idle_runners():
    """By library. A JVM takes far longer to start than most checks take to run."""
    runners = {}
    yield runners
    for runner in runners.values():
        runner.close()


@pytest.fixture
def run_check(idle_runners, broker, library, name, tmp_path_factory):
    """Runs `Class.method`, with `options` added to the URL of each of its connections."""

    def run(check, options=""):
        runner = idle_runners.pop(library, None)
        runner = runner or CheckRunner(library, tmp_path_factory.mktemp(library))
        try:
            runner.run(check, broker, name, options)
        except BaseException:
            runner.close()
            raise
        idle_runners[library] = runner

    return run
