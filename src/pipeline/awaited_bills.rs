//! Which hours the bills have not reached. Until they have, it is not known whether a cloud machine has lines of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;

use super::bills::{LATEST_INVOICE, reached_at};
use crate::config::Config;
use crate::lake::Rows;
use crate::row;
use crate::state::Bill;
use crate::values::time::{DAY, Month, Time};

/// While a month's bill arrives, one machine's lines can be this far behind the others'.
const MACHINE_LAG: i64 = DAY;

type ByMonth<'a> = BTreeMap<Month, &'a Bill>;

struct Awaited<'a> {
    config: &'a Config,
    /// The configured paths that have given a bill.
    stored_sources: BTreeSet<&'a String>,
    as_of: Time,
}

/// Fills the source `awaited_bills` for a month, or else for the time after each payer's newest bill.
pub fn fill(config: &Config, bills: &[Bill], as_of: Time, month: Option<&Range<Time>>, rows: &mut Rows) -> Result<()> {
    let awaited = Awaited { config, stored_sources: bills.iter().flat_map(Bill::sources).collect(), as_of };
    let payers = payers_that_name_machines(bills);
    let mut from = payers.iter().filter_map(|bills| awaited.after_newest(bills)).min();
    if let Some(Range { start, end }) = month {
        let first_bill = payers.iter().filter_map(|bills| bills.values().next()).min_by_key(|bill| bill.month);
        let is_before_all = first_bill.is_some_and(|bill| start.month() < bill.month && awaited.is_still_read(bill));
        let within = payers.iter().filter_map(|bills| awaited.before_newest(bills, start.month()));
        let earliest = within.chain(from).chain(is_before_all.then_some(*start)).min();
        from = earliest.filter(|from| from < end).map(|from| from.max(*start));
    }
    from.map_or(Ok(()), |from| rows.push(row![from]))
}

fn payers_that_name_machines(bills: &[Bill]) -> Vec<ByMonth<'_>> {
    let mut payers = BTreeMap::<&String, ByMonth<'_>>::new();
    for bill in bills.iter().filter(|bill| !bill.month.start().is_in_the_future()) {
        payers.entry(&bill.payer).or_default().insert(bill.month, bill);
    }
    payers.into_values().filter(|bills| bills.values().any(|bill| bill.totals().has_resource_ids)).collect()
}

impl Awaited<'_> {
    /// Where a payer's newest bill ends, if more is to come. A closed account's last month is whole, while an export that has
    /// stalled stops within a month.
    fn after_newest(&self, bills: &ByMonth<'_>) -> Option<Time> {
        let newest = bills.values().next_back()?;
        let (reached_at, end) = (self.surely_reached_at(newest), newest.month.end());
        let is_next_month_due = self.as_of < end.month().end() + LATEST_INVOICE;
        (is_next_month_due || reached_at < end && self.is_still_read(newest)).then_some(reached_at)
    }

    /// How far a payer's bills had come by the end of a month that a later bill follows. That month's own may be short, or missing.
    fn before_newest(&self, bills: &ByMonth<'_>, month: Month) -> Option<Time> {
        let (_, newest) = bills.last_key_value().filter(|(newest, _)| **newest > month)?;
        let (_, latest) = bills.range(..=month).next_back()?;
        self.is_still_read(newest).then(|| self.surely_reached_at(latest))
    }

    /// A source that has given no bill yet may be this one's under a new path.
    fn is_still_read(&self, bill: &Bill) -> bool {
        let mut paths = self.config.bills.iter().map(|source| &source.path);
        paths.any(|path| bill.sources().contains(path) || !self.stored_sources.contains(path))
    }

    /// As `reached_at`, without trusting the files' dates. A stalled bill that has been copied looks as if it came after its month.
    fn surely_reached_at(&self, bill: &Bill) -> Time {
        let (totals, reached_at) = (bill.totals(), reached_at(bill, self.as_of));
        let last_usage_at = totals.last_usage_at.filter(|_| !totals.has_invoice && !totals.has_own_periods);
        let of_every_machine = |last: Time| if last < bill.month.end() { last - MACHINE_LAG } else { last };
        last_usage_at.map_or(reached_at, |last| of_every_machine(last).max(bill.month.start()).min(reached_at))
    }
}
