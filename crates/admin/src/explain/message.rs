//! One message's states, and what it waits for.

use plaitmq_engine::{Condition, ConsumerInfo, Listed, Pause, Reason, Standing, TransactionInfo};
use plaitmq_message::{Cause, Message};

use super::{Language, cause_reason, group_standing, say, time};
use crate::model::State;
use crate::scan::Surroundings;

pub(crate) struct Explanation {
    pub why: String,
    pub remedy: Option<&'static str>,
}

pub(crate) fn states(listed: &Listed, message: &Message<'_>, around: &Surroundings) -> Vec<State> {
    use State::{Delayed, Ordered, Paused, Receive, Send, Transaction, Visible};
    let pauses = &around.settings.pauses;
    let is_stopped = pauses.consumption.is_some();
    let mut states = match listed.standing {
        Standing::Ready => vec![if is_stopped { Paused } else { Visible }],
        Standing::Behind { .. } => Vec::from_iter(is_stopped.then_some(Paused)),
        Standing::Unsynced => vec![Send],
        Standing::Uncommitted(_) => vec![Send, Transaction],
        Standing::Held { transaction, .. } => {
            [Receive].into_iter().chain(transaction.map(|_| Transaction)).collect()
        }
        Standing::Delayed { .. } | Standing::Scheduled { .. } => {
            [Delayed].into_iter().chain(pauses.insertion.as_ref().map(|_| Paused)).collect()
        }
        Standing::Parked { reason: Reason::Dead(cause), .. } => vec![dead_state(cause)],
        Standing::Parked { .. } => vec![State::Parked],
        Standing::Retained => return retained_states(listed, message, around),
    };
    let is_in_line = matches!(listed.spot, plaitmq_engine::Spot::Queued(_));
    states.extend((is_in_line && message.attributes.terms().line().is_some()).then_some(Ordered));
    states.sort_unstable();
    states
}

fn dead_state(cause: Cause) -> State {
    match cause {
        Cause::DeliveryLimit => State::RedeliveryCountExceeded,
        Cause::Expired => State::Expired,
        _ => State::Parked,
    }
}

/// Those of the groups that still have it ahead of them, if any do.
fn retained_states(listed: &Listed, message: &Message<'_>, around: &Surroundings) -> Vec<State> {
    if let Some(death) = message.attributes.current_death() {
        return vec![dead_state(death.cause)];
    }
    let of_groups = around
        .groups
        .iter()
        .flat_map(|group| group_standing(listed, message, group, around, Language::English).state);
    let mut states: Vec<_> = of_groups.collect();
    states.sort_unstable();
    states.dedup();
    if states.first().is_some_and(|state| *state < State::Consumed) {
        states.retain(|state| *state < State::Consumed);
    }
    states.extend(states.is_empty().then_some(if around.settings.pauses.consumption.is_some() {
        State::Paused
    } else {
        State::Visible
    }));
    states
}

pub(crate) fn explain(
    listed: &Listed,
    message: &Message<'_>,
    around: &Surroundings,
    language: Language,
) -> Explanation {
    let since = |ms: u64| language.duration(around.now_ms.saturating_sub(ms));
    let pauses = &around.settings.pauses;
    let terms = message.attributes.terms();
    let key = terms.ordering_key().unwrap_or_default();
    let line = if terms.unit.is_some() {
        say!(language, "unit of order {key:?}", "顺序单元 {key:?}")
    } else {
        say!(language, "group {key:?}", "消息组 {key:?}")
    };
    let (why, remedy) = match (&listed.standing, &pauses.consumption, &pauses.insertion) {
        (Standing::Ready | Standing::Behind { .. }, Some(pause), _) => {
            let paused = paused_by(pause, around.now_ms, language);
            (
                say!(
                    language,
                    "Consumption was paused {paused}; resuming frees it.",
                    "消费已暂停（{paused}）；恢复后即可投递。"
                ),
                Some("resume"),
            )
        }
        (Standing::Delayed { .. } | Standing::Scheduled { .. }, _, Some(pause)) => {
            let paused = paused_by(pause, around.now_ms, language);
            let why = say!(
                language,
                "Insertion was paused {paused}; it appears when that is resumed and any delay is over.",
                "入队已暂停（{paused}）；恢复且延迟结束后才可见。"
            );
            (why, Some("resume"))
        }
        (Standing::Ready, ..) => (ready(listed, message, around, language), None),
        (Standing::Unsynced, ..) => (
            say!(
                language,
                "It is being written to disk, and can be delivered once that is done.",
                "正在写入磁盘，完成后即可投递。"
            ),
            None,
        ),
        (Standing::Uncommitted(id), ..) => {
            let transaction = around.transactions.get(id);
            let waits = transaction
                .map(|transaction| transaction_why(transaction, around.now_ms, language))
                .unwrap_or_default();
            (
                say!(language, "It was sent in {waits}", "发送于{waits}"),
                transaction.filter(|transaction| transaction.is_prepared).map(|_| "transaction"),
            )
        }
        (Standing::Held { holder, transaction: Some(id), .. }, ..) => {
            let transaction = around.transactions.get(id);
            let waits = transaction
                .map(|transaction| transaction_why(transaction, around.now_ms, language))
                .unwrap_or_default();
            let why = say!(language, "It was received by {holder} in {waits}", "由 {holder} 接收于{waits}");
            (why, transaction.filter(|transaction| transaction.is_prepared).map(|_| "transaction"))
        }
        (Standing::Held { holder, since_ms, .. }, ..) => {
            let (held, from) = (since(*since_ms), time(*since_ms));
            let why = say!(
                language,
                "It has been held by {holder} for {held}, since {from}, and waits for an acknowledgement; releasing it or closing that connection frees it.",
                "自 {from} 起被 {holder} 持有 {held}，等待确认；释放该消息或关闭该连接即可收回。"
            );
            (why, Some("release"))
        }
        (Standing::Behind { head: Some(head), .. }, ..) => (
            say!(
                language,
                "It is behind message {head} of its {line}, and follows when that is settled or removed.",
                "排在{line}的消息 {head} 之后；该消息被确认或移除后才会投递。"
            ),
            None,
        ),
        (Standing::Behind { holder, .. }, ..) => {
            let holder = holder.as_deref().unwrap_or_default();
            (
                say!(
                    language,
                    "Its {line} belongs to {holder}, which takes it when it has room and its selector matches; if that closes, another takes over.",
                    "{line}归属于 {holder}，待其有空位且选择器匹配时投递；该消费者关闭后由其他消费者接管。"
                ),
                None,
            )
        }
        (Standing::Delayed { until_ms } | Standing::Scheduled { until_ms }, ..) => {
            let (due, left, failures) =
                (time(*until_ms), language.duration(until_ms.saturating_sub(around.now_ms)), listed.failures);
            let why = if failures > 0 {
                say!(
                    language,
                    "It is in its redelivery delay after failure {failures}, and is due at {due}, in {left}; releasing it ends the delay.",
                    "第 {failures} 次失败后处于重投延迟中，将于 {due}（{left}后）到期；释放可立即投递。"
                )
            } else {
                say!(
                    language,
                    "It is delayed, and due at {due}, in {left}; releasing it ends the delay.",
                    "消息被延迟，将于 {due}（{left}后）到期；释放可立即投递。"
                )
            };
            (why, Some("release"))
        }
        (Standing::Parked { is_on_its_way: true, .. }, ..) => (
            say!(
                language,
                "It has left its queue, and is being routed to its next place.",
                "已离开队列，正在转往下一个位置。"
            ),
            None,
        ),
        (Standing::Parked { reason: Reason::Dead(cause), since_ms, .. }, ..) => {
            let (reason, parked) = (cause_reason(*cause, language), since(*since_ms));
            let why = say!(
                language,
                "It was parked {parked} ago, because {reason} and no dead-letter target took it; retry, move or delete it.",
                "因{reason}且没有可用的死信目标，已搁置 {parked}；可重试、移动或删除。"
            );
            (why, Some("retry"))
        }
        (Standing::Parked { .. }, ..) => (
            say!(
                language,
                "It fell due while its queue was full; retry it when there is room.",
                "到期时队列已满；有空位后请重试。"
            ),
            Some("retry"),
        ),
        (Standing::Retained, ..) => (
            retained(listed, message, around, language),
            states(listed, message, around).contains(&State::Paused).then_some("resume"),
        ),
    };
    match message.attributes.current_death().filter(|_| {
        matches!(listed.standing, Standing::Ready | Standing::Retained)
            && remedy.is_none()
            && listed.grave.is_some()
    }) {
        Some(death) => {
            let (origin, reason) = (
                crate::inbox::origin(death.source, death.queue, death.topic()),
                cause_reason(death.cause, language),
            );
            let why = say!(
                language,
                "It is a dead letter of {origin}, because {reason}; it waits for a consumer here, or for a retry.",
                "这是 {origin} 的死信：{reason}；等待此处的消费者或重试。"
            );
            Explanation { why, remedy: Some("retry") }
        }
        None => Explanation { why, remedy },
    }
}

fn ready(listed: &Listed, message: &Message<'_>, around: &Surroundings, language: Language) -> String {
    let matches = |consumer: &&ConsumerInfo| {
        consumer
            .selector
            .as_ref()
            .is_none_or(|selector| around.readers.selects(selector, message, listed.failures))
    };
    let at_work = around.consumers.iter().filter(|consumer| consumer.condition != Condition::StandingBy);
    let conditions: Vec<_> = at_work.filter(matches).map(|consumer| consumer.condition).collect();
    let are_all = |wanted| conditions.iter().all(|condition| *condition == wanted);
    match () {
        () if around.consumers.is_empty() => say!(
            language,
            "The queue has no consumer; starting one frees it.",
            "队列没有消费者；启动消费者即可投递。"
        ),
        () if conditions.is_empty() => {
            say!(
                language,
                "It is matched by no consumer's selector; a consumer whose selector matches would get it.",
                "没有任何消费者的选择器与之匹配；需要一个匹配的消费者。"
            )
        }
        () if listed.is_suspect => say!(
            language,
            "Consumers have failed repeatedly while holding it, so it goes out alone, to the next one that holds nothing else.",
            "消费者持有它时多次崩溃，因此它将单独投递给下一个空闲的消费者。"
        ),
        () if conditions.contains(&Condition::Ready) => {
            say!(language, "It waits for its turn, as a consumer has room.", "消费者有空位，正在排队投递。")
        }
        () if are_all(Condition::NotReading) => {
            say!(
                language,
                "Its consumers' connections are not taking more; it goes out when one reads on.",
                "消费者的连接暂未读取；恢复读取后投递。"
            )
        }
        () => say!(
            language,
            "All consumers that could take it are at their prefetch; an acknowledgement or another consumer frees it.",
            "所有可接收它的消费者都已达到预取上限；确认消息或增加消费者即可投递。"
        ),
    }
}

/// For the group that is furthest from done with it.
fn retained(listed: &Listed, message: &Message<'_>, around: &Surroundings, language: Language) -> String {
    let standings =
        around.groups.iter().map(|group| group_standing(listed, message, group, around, language));
    standings.min_by_key(|standing| standing.state.first().copied()).map_or_else(
        || {
            say!(
                language,
                "No consumer group reads this stream; one that starts would get it.",
                "没有消费组读取该流；启动消费组即可消费。"
            )
        },
        |standing| standing.why,
    )
}

pub(super) fn paused_by(pause: &Pause, now_ms: u64, language: Language) -> String {
    let by = &pause.by;
    match pause.since_ms.map(|ms| language.duration(now_ms.saturating_sub(ms))) {
        Some(ago) => say!(language, "by {by} {ago} ago", "由 {by} 于 {ago}前操作"),
        None => say!(language, "by {by}", "由 {by} 设置"),
    }
}

/// It begins with the transaction's name, in lower case, and ends the sentence.
pub(crate) fn transaction_why(transaction: &TransactionInfo, now_ms: u64, language: Language) -> String {
    let (age, name) = (
        language.duration(now_ms.saturating_sub(transaction.since_ms)),
        transaction.name.as_deref().map_or_else(|| transaction.id.0.to_string(), Into::into),
    );
    match (&transaction.owner, &transaction.inquiry) {
        (Some((_, owner)), _) => {
            say!(
                language,
                "transaction {name}, which {owner} began {age} ago; that client's commit or rollback frees it.",
                "事务 {name}，由 {owner} 于 {age}前开始；等待该客户端提交或回滚。"
            )
        }
        (None, Some((group, true, checks))) => say!(
            language,
            "transaction {name}, a half message for {age}, about which producer group {group} has been asked {checks} times; its answer or an operator's commit or rollback frees it.",
            "事务 {name}，半消息已等待 {age}，已向生产者组 {group} 回查 {checks} 次；等待其答复，或由运维人员提交或回滚。"
        ),
        (None, Some((group, false, _))) => say!(
            language,
            "transaction {name}, a half message for {age}, with no producer of group {group} connected to ask; starting one or an operator's commit or rollback frees it.",
            "事务 {name}，半消息已等待 {age}，生产者组 {group} 没有在线的生产者可供回查；请启动生产者，或由运维人员提交或回滚。"
        ),
        (None, None) => say!(
            language,
            "transaction {name}, which was prepared {age} ago; a commit or rollback by its transaction manager or an operator frees it.",
            "事务 {name}，已于 {age}前完成预提交；等待事务管理器或运维人员提交或回滚。"
        ),
    }
}
