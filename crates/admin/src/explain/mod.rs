//! Saying in plain sentences what something waits for, in English or in Simplified Chinese.

mod events;
mod group;
mod message;
mod queue;

pub(crate) use events::{cause_reason, event};
pub(crate) use group::{group_findings, group_standing};
pub(crate) use message::{Explanation, explain, states, transaction_why};
pub(crate) use queue::{QueueFacts, disk_finding, queue_findings};

use crate::model::{Finding, Severity, time};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    English,
    Chinese,
}

/// Formats one of two texts, which take their values from the scope.
macro_rules! say {
    ($language:expr, $english:literal, $chinese:literal) => {
        match $language {
            $crate::explain::Language::English => format!($english),
            $crate::explain::Language::Chinese => format!($chinese),
        }
    };
}
pub(crate) use say;

impl Language {
    /// To two units.
    fn duration(self, ms: u64) -> String {
        let (days, hours, minutes, seconds) =
            (ms / 86_400_000, ms / 3_600_000 % 24, ms / 60_000 % 60, ms / 1000 % 60);
        match () {
            () if days > 0 => say!(self, "{days} d {hours} h", "{days} 天 {hours} 小时"),
            () if hours > 0 => say!(self, "{hours} h {minutes} min", "{hours} 小时 {minutes} 分"),
            () if minutes > 0 => say!(self, "{minutes} min {seconds} s", "{minutes} 分 {seconds} 秒"),
            () if seconds > 0 => say!(self, "{seconds} s", "{seconds} 秒"),
            () => say!(self, "{ms} ms", "{ms} 毫秒"),
        }
    }

    fn messages(self, count: u64) -> String {
        if count == 1 {
            say!(self, "1 message", "1 条消息")
        } else {
            say!(self, "{count} messages", "{count} 条消息")
        }
    }
}

pub(crate) fn finding(severity: Severity, code: &str, text: String) -> Finding {
    Finding { severity, code: code.into(), text, place: None, group: None, message: None }
}

fn warning_if(is_grave: bool) -> Severity {
    if is_grave { Severity::Warning } else { Severity::Notice }
}
