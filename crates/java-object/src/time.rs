//! Dates and times in ISO 8601.

use crate::graph::signed;

const SECONDS_PER_DAY: i64 = 86_400;

/// The external form of `java.time.Ser`: a type code, then the value.
pub(crate) fn external(mut bytes: &[u8]) -> Option<String> {
    let bytes = &mut bytes;
    Some(match take(bytes, 1)? {
        2 => instant(take(bytes, 8)?, take(bytes, 4)?),
        3 => local_date(bytes)?,
        4 => local_time(bytes)?,
        5 => format!("{}T{}", local_date(bytes)?, local_time(bytes)?),
        // A ZonedDateTime is shown as an OffsetDateTime is, without its region.
        6 | 10 => format!("{}T{}{}", local_date(bytes)?, local_time(bytes)?, offset(bytes)?),
        _ => return None,
    })
}

pub(crate) fn instant(epoch_seconds: i64, nanos: i64) -> String {
    let seconds = epoch_seconds.rem_euclid(SECONDS_PER_DAY);
    let time = clock(seconds / 3600, seconds / 60 % 60, seconds % 60, nanos);
    format!("{}T{time}Z", civil_date(epoch_seconds.div_euclid(SECONDS_PER_DAY)))
}

/// Counts in 400-year eras from 0000-03-01, so that a leap day ends its year.
fn civil_date(epoch_days: i64) -> String {
    let days = epoch_days + 719_468;
    let (era, day_of_era) = (days.div_euclid(146_097), days.rem_euclid(146_097));
    let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
    let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    let months_since_march = (5 * day_of_year + 2) / 153;
    let month = (months_since_march + 2) % 12 + 1;
    let day = day_of_year - (153 * months_since_march + 2) / 5 + 1;
    format!("{:04}-{month:02}-{day:02}", era * 400 + year_of_era + i64::from(month <= 2))
}

fn local_date(bytes: &mut &[u8]) -> Option<String> {
    Some(format!("{:04}-{:02}-{:02}", take(bytes, 4)?, take(bytes, 1)?, take(bytes, 1)?))
}

/// A complemented part is the last one written: the rest are zero.
fn local_time(bytes: &mut &[u8]) -> Option<String> {
    let mut parts = [0; 4];
    for (part, width) in parts.iter_mut().zip([1, 1, 1, 4]) {
        *part = take(bytes, width)?;
        if *part < 0 {
            *part = !*part;
            break;
        }
    }
    let [hour, minute, second, nanos] = parts;
    Some(clock(hour, minute, second, nanos))
}

/// Quarters of an hour, or 127 and then seconds.
fn offset(bytes: &mut &[u8]) -> Option<String> {
    let minutes = match take(bytes, 1)? {
        127 => take(bytes, 4)? / 60,
        quarters => quarters * 15,
    };
    let sign = if minutes < 0 { '-' } else { '+' };
    Some(format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60))
}

fn clock(hour: i64, minute: i64, second: i64, nanos: i64) -> String {
    let fraction = format!(".{nanos:09}");
    format!("{hour:02}:{minute:02}:{second:02}{}", fraction.trim_end_matches("000").trim_end_matches('.'))
}

fn take(bytes: &mut &[u8], width: usize) -> Option<i64> {
    bytes.split_off(..width).map(signed)
}
