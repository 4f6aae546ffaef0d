//! A message's history, in words.

use plaitmq_engine::RETRY_PREFIX;
use plaitmq_message::{Cause, Happening, What};

use super::{Language, say};
use crate::model::Event;

pub(crate) fn cause_reason(cause: Cause, language: Language) -> String {
    match cause {
        Cause::Rejected => say!(language, "its consumer rejected it", "被消费者拒绝"),
        Cause::Expired => say!(language, "it expired before it was consumed", "在被消费前已过期"),
        Cause::LengthLimit => {
            say!(language, "too many messages were waiting, and it was pushed out", "积压超过上限而被挤出")
        }
        Cause::DeliveryLimit => {
            say!(language, "it failed more often than the redelivery limit allows", "失败次数超过重投上限")
        }
        Cause::Unconvertible => {
            say!(language, "it cannot be put into its consumer's protocol", "无法转换为消费者的协议")
        }
        Cause::Operator => say!(language, "an operator made it a dead letter", "被运维人员转为死信"),
    }
}

pub(crate) fn event(happening: &Happening<'_>, language: Language) -> Event {
    let Happening { who, detail, .. } = happening;
    let place = happening.place.strip_prefix(RETRY_PREFIX).unwrap_or(happening.place);
    let (what, text) = match happening.what {
        What::Returned => {
            ("returned", say!(language, "Returned to {place} by {who}.", "被 {who} 退回 {place}。"))
        }
        What::Abandoned => (
            "abandoned",
            say!(
                language,
                "Left unacknowledged in {place} by {who}, which closed or was cut off.",
                "{who} 关闭或断开时，尚未在 {place} 确认该消息。"
            ),
        ),
        What::Rejected => {
            ("rejected", say!(language, "Rejected in {place} by {who}.", "在 {place} 被 {who} 拒绝。"))
        }
        What::GivenUp { deliveries: Some(count) } => (
            "given-up",
            say!(
                language,
                "Given up in {place} after {count} deliveries by {who}.",
                "{who} 在 {place} 投递 {count} 次后放弃。"
            ),
        ),
        What::GivenUp { deliveries: None } => {
            ("given-up", say!(language, "Given up in {place} by {who}.", "{who} 在 {place} 放弃了该消息。"))
        }
        What::NotConverted => (
            "not-converted",
            say!(language, "Could not be converted for {who}: {detail}.", "无法为 {who} 转换：{detail}。"),
        ),
        What::Died(cause) => {
            let reason = cause_reason(cause, language);
            (
                "died",
                say!(
                    language,
                    "Became a dead letter of {place}: {reason}.",
                    "成为 {place} 的死信：{reason}。"
                ),
            )
        }
        What::Released => {
            ("released", say!(language, "Taken from {detail} by {who}.", "由 {who} 从 {detail} 收回。"))
        }
        What::Edited => ("edited", say!(language, "Edited by {who}.", "由 {who} 编辑。")),
        What::Retried => (
            "retried",
            say!(
                language,
                "Retried from {place} to {detail} by {who}.",
                "由 {who} 从 {place} 重试到 {detail}。"
            ),
        ),
        What::Moved => (
            "moved",
            say!(
                language,
                "Moved from {place} to {detail} by {who}.",
                "由 {who} 从 {place} 移动到 {detail}。"
            ),
        ),
        What::Copied => (
            "copied",
            say!(
                language,
                "Copied from {place} to {detail} by {who}.",
                "由 {who} 从 {place} 复制到 {detail}。"
            ),
        ),
    };
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Event {
        time_ms: happening.wall_ms,
        what: what.into(),
        place: place.into(),
        who: given(who),
        detail: given(detail),
        text,
    }
}
