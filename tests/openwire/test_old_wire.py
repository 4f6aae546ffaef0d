"""The Java client, made to offer what the .NET (NMS) and C++ (CMS) clients offer."""

import pytest

LOOSE = "&wireFormat.tightEncodingEnabled=false&wireFormat.stackTraceEnabled=false"
OFFERS = {
    "NMS 1.5": f"wireFormat.version=6&wireFormat.cacheEnabled=false{LOOSE}",
    "Java 5.5": "wireFormat.version=7",
    "CMS 3.8": "wireFormat.version=9&wireFormat.cacheEnabled=false",
    "CMS 3.9": "wireFormat.version=11&wireFormat.cacheEnabled=false",
}
# Between them these use every command, and every field that differs between versions.
CHECKS = [
    "ConnectionChecks.offeredWireVersionIsUsed",
    "ConnectionChecks.clientIdIsRefusedWhileInUse",
    "MessageChecks.bodiesOfEveryTypePassThrough",
    "MessageChecks.propertiesOfEveryTypePassThrough",
    "MessageChecks.headersPassThrough",
    "MessageChecks.messageCrossesToAndFromTheNewestWireVersion",
    "AcknowledgementChecks.closingAConsumerFlagsOnlyWhatTheApplicationSaw",
    "FlowChecks.zeroPrefetchIsToldWhenNothingCame",
    "FlowChecks.nonPersistentSendsOutrunTheirWindow",
    "BrowserChecks.selectorNarrowsTheBrowse",
    "TransactionChecks.oneTransactionSpansConsumersAndProducers",
    "XaChecks.anotherConnectionRecoversAndCommits",
    "DurableChecks.unsubscribingDiscardsTheBacklog",
    "TemporaryChecks.replyReachesATemporaryQueue",
    "GroupChecks.groupStaysWithOneConsumer",
    "DeadLetterChecks.poisonTakesTheWholeTransaction",
    "FailoverChecks.clientAcknowledgeConsumerGetsUnacknowledgedMessagesAgain",
]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("offer", OFFERS.values(), ids=OFFERS)
@pytest.mark.parametrize("library", ["activemq-old-wire"])
def test_old_wire_version(run_check, check, offer):
    run_check(check, offer)
