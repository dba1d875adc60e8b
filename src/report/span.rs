//! The months or days that cost is summed over.

use std::fmt;

use anyhow::{Result, ensure};

use crate::config::Invalid;
use crate::engine::{Parameters, moment};
use crate::values::time::{DAY, Month, Time};

/// Both ends are included.
#[derive(Clone, Copy)]
pub enum Span {
    /// Billing periods, which tie to the invoices.
    Months(Month, Month),
    Days(Time, Time),
}

impl Span {
    /// Each end is a month or a day.
    pub fn parse(from: &str, to: &str) -> Result<Self> {
        let (from, to) = (from.trim(), to.trim());
        let day = |text: &str, of_month: fn(Month) -> Time| {
            let day = text.parse().map(of_month).or_else(|_| text.parse::<Time>());
            let refusal =
                |_| Invalid(format!("{text:?} is neither a month nor a day; write it like 2026-02 or 2026-02-10"));
            day.map(|time| time.floor(DAY)).map_err(refusal)
        };
        let span = match from.parse().ok().zip(to.parse().ok()) {
            Some((from, to)) => Self::Months(from, to),
            None => Self::Days(day(from, Month::start)?, day(to, |month| month.end() - DAY)?),
        };
        ensure!(span.start() < span.end(), Invalid(format!("{from} is after {to}")));
        Ok(span)
    }

    pub fn start(self) -> Time {
        match self {
            Self::Months(first, _) => first.start(),
            Self::Days(first, _) => first,
        }
    }

    /// The first moment after it.
    pub fn end(self) -> Time {
        match self {
            Self::Months(_, last) => last.end(),
            Self::Days(_, last) => last + DAY,
        }
    }

    pub fn months(self) -> impl Iterator<Item = Month> {
        Month::spanning(self.start(), self.end())
    }

    /// As `parse` takes them.
    pub fn ends(self) -> [String; 2] {
        match self {
            Self::Months(first, last) => [first.to_string(), last.to_string()],
            Self::Days(first, last) => [first.date(), last.date()],
        }
    }

    /// One of the same length that begins at `start`, or else ends just before this one.
    pub fn earlier(self, start: Option<Time>) -> Self {
        match self {
            Self::Months(first, _) => {
                let more = || self.months().skip(1);
                let from =
                    start.map_or_else(|| more().fold(first.previous(), |month, _| month.previous()), Time::month);
                Self::Months(from, more().fold(from, |month, _| month.end().month()))
            }
            Self::Days(first, last) => {
                let from = start.unwrap_or(first - (self.end() - first));
                Self::Days(from, from + (last - first))
            }
        }
    }

    /// Its bounds on `billing_period` and on the time of usage, under names that begin with `prefix`.
    pub fn parameters(self, prefix: &str) -> Parameters {
        let (from, to, start, end) = match self {
            Self::Months(first, last) => (first, last, Time::EARLIEST, Time::LATEST),
            // A day's usage can be on the bill of another month.
            Self::Days(first, _) => (first.month().previous(), Time::LATEST.month(), first, self.end()),
        };
        let values = [
            ("first_month", from.to_string().into()),
            ("last_month", to.to_string().into()),
            ("start", moment(start)),
            ("end", moment(end)),
        ];
        values.map(|(name, value)| (format!("{prefix}_{name}"), value)).into()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ends() {
            [from, to] if from == to => out.write_str(&from),
            [from, to] => write!(out, "{from} to {to}"),
        }
    }
}
