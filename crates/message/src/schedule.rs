//! When a scheduled message is due, once or again and again.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

const CRON_BYTES_MAX: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule<'a> {
    pub delay_ms: u64,
    /// How many times it comes again, each a period after the last. `u64::MAX` never ends.
    pub repeats: u64,
    pub period_ms: u64,
    /// All of the above begins anew at each of these times, in the broker's time zone.
    pub cron: Option<&'a str>,
}

#[derive(Debug, thiserror::Error)]
#[error("the cron entry is not five fields that name a time to come: {0}")]
pub struct BadCron(String);

impl Schedule<'_> {
    pub fn after(delay_ms: u64) -> Self {
        Self { delay_ms, ..Self::default() }
    }

    pub fn due_ms(&self, now_ms: u64) -> Result<u64, BadCron> {
        let start_ms = self.cron.map_or(Ok(now_ms), |cron| next_cron_ms(cron, now_ms, TimeZone::system()))?;
        Ok(start_ms.saturating_add(self.delay_ms))
    }

    pub fn is_recurring(&self) -> bool {
        self.repeats > 0 || self.cron.is_some()
    }

    /// What is left of it when it has fallen due, each with its time.
    pub fn rest(&self, now_ms: u64) -> impl Iterator<Item = (Self, u64)> {
        let repeats = if self.repeats == u64::MAX { u64::MAX } else { self.repeats.saturating_sub(1) };
        let repeat = Self { repeats, cron: None, ..*self };
        let repeat = (self.repeats > 0).then(|| (repeat, now_ms.saturating_add(self.period_ms.max(1))));
        let next_start = self.cron.and_then(|_| self.due_ms(now_ms.saturating_sub(self.delay_ms)).ok());
        repeat.into_iter().chain(next_start.map(|due_ms| (*self, due_ms)))
    }
}

fn next_cron_ms(cron: &str, after_ms: u64, zone: TimeZone) -> Result<u64, BadCron> {
    if cron.len() > CRON_BYTES_MAX {
        return Err(BadCron(format!("it is over {CRON_BYTES_MAX} bytes")));
    }
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    let cron: Cron = parser.build().parse(cron).map_err(|error| BadCron(error.to_string()))?;
    let after =
        Timestamp::from_second((after_ms / 1000) as i64).map_err(|error| BadCron(error.to_string()))?;
    let next = cron.find_next_occurrence(&after.to_zoned_datetime(zone), false);
    Ok(next.map_err(|error| BadCron(error.to_string()))?.timestamp().as_millisecond() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(time: &str) -> u64 {
        time.parse::<Timestamp>().unwrap().as_millisecond() as u64
    }

    #[test]
    fn cron_finds_the_times_that_activemq_does() {
        // A Saturday.
        let now = ms("2027-01-02T08:11:15.5Z");
        for (cron, expected) in [
            ("* * * * *", "2027-01-02T08:12Z"),
            ("*/15 * * * *", "2027-01-02T08:15Z"),
            ("0 0 * * 1", "2027-01-04T00:00Z"),
            ("30 6 1 3 *", "2027-03-01T06:30Z"),
            ("0 9-17 20 * 0", "2027-01-03T09:00Z"),
        ] {
            assert_eq!(next_cron_ms(cron, now, TimeZone::UTC).unwrap(), ms(expected), "{cron}");
        }
        for cron in ["", "* * * *", "61 * * * *", "0 0 31 2 *"] {
            assert!(next_cron_ms(cron, now, TimeZone::UTC).is_err(), "{cron}");
        }
    }

    #[test]
    fn each_cron_time_begins_its_own_repeats() {
        let schedule = Schedule { delay_ms: 500, repeats: 2, period_ms: 100, cron: Some("* * * * *") };
        assert_eq!(schedule.due_ms(1_000).unwrap(), 60_500);
        let rest: Vec<_> = schedule.rest(60_505).collect();
        assert_eq!(rest, [(Schedule { repeats: 1, cron: None, ..schedule }, 60_605), (schedule, 120_500)]);
        assert_eq!(Schedule::after(5).rest(10).count(), 0);
    }
}
