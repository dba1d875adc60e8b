//! The ledger's cost over some months in any grouping, and what changed it between two periods.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::billing_status::{BillingStatus, no_bill};
use crate::config::{Config, GROUPINGS, Invalid};
use crate::engine::{Parameters, QueryResult, Reader};
use crate::models::built_in;
use crate::text::{nearest, quoted};
use crate::values::money::Money;
use crate::values::time::Month;

const TIMES: [&str; 3] = ["month", "week", "day"];

/// Both ends are included.
#[derive(Clone, Copy)]
pub struct Months {
    pub from: Month,
    pub to: Month,
}

impl Months {
    fn each(self) -> impl Iterator<Item = Month> {
        Month::spanning(self.from.start(), self.to.end())
    }

    /// As many months as these, from `first` on, or else just before these.
    pub fn earlier(self, first: Option<Month>) -> Self {
        let more = || self.each().skip(1);
        let from = first.unwrap_or_else(|| more().fold(self.from.previous(), |month, _| month.previous()));
        Self { from, to: more().fold(from, |month, _| month.end().month()) }
    }
}

impl fmt::Display for Months {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.from == self.to { write!(out, "{}", self.from) } else { write!(out, "{} to {}", self.from, self.to) }
    }
}

pub struct Costs {
    /// Columns of `queries/app/costs/lines.sql`, or the settings' dimensions.
    pub by: Vec<String>,
    pub months: Months,
    /// The months to compare with.
    pub earlier: Option<Months>,
    /// Those of `queries/app/costs/lines.sql`.
    pub filters: Parameters,
    /// Dimensions of the settings, each with the only value that is wanted.
    pub dimension_filters: Vec<(String, String)>,
}

impl Costs {
    /// A row for each group: its keys, and then the columns of `totals.sql` or `changes.sql`.
    pub fn rows(&self, config: &Config, reader: &Reader<'_>, billing: &BillingStatus) -> Result<QueryResult> {
        self.validate_names(config, reader)?;
        self.validate(billing)?;
        let earlier = self.earlier.unwrap_or(self.months);
        let ends = [
            ("from", self.months.from),
            ("to", self.months.to),
            ("earlier_from", earlier.from),
            ("earlier_to", earlier.to),
        ];
        let ends = ends.map(|(name, month)| (name.to_owned(), month.to_string().into()));
        reader.define("chosen_lines", built_in("costs/lines")?, self.filters.iter().cloned().chain(ends).collect())?;
        self.add_dimensions(reader)?;
        reader.set("grouped_lines", reader.query(&self.grouping(), Vec::new())?.collect_at_most(usize::MAX)?.into())?;
        warn_of_unknown_hours(reader, &billing.currency)?;

        let (figures, largest) = match self.earlier {
            None => ("costs/totals", "cost desc"),
            Some(_) => ("costs/changes", "abs(change) desc"),
        };
        reader.define("figures", built_in(figures)?, Vec::new())?;
        let keys = self.keys(str::to_owned);
        let times = self.by.iter().filter(|name| TIMES.contains(&name.as_str())).map(|name| column(name));
        let order = times.chain([largest.to_owned(), keys.clone()]).collect::<Vec<_>>().join(", ");
        let sql = format!(
            "select {keys}, f.* except (group_id)
            from figures f join (select distinct group_id, {keys} from grouped_lines) g on g.group_id = f.group_id
            order by {order}"
        );
        reader.query(&sql, Vec::new())
    }

    /// The settings' dimensions that are grouped by or filtered on.
    fn dimensions(&self) -> BTreeSet<&String> {
        let grouped = self.by.iter().filter(|name| !GROUPINGS.contains(&name.as_str()));
        grouped.chain(self.dimension_filters.iter().map(|(name, _)| name)).collect()
    }

    /// Defines `cost_lines`, which has a column for each of those.
    fn add_dimensions(&self, reader: &Reader<'_>) -> Result<()> {
        let (mut columns, mut joins, mut conditions) = (vec!["l.*".to_owned()], Vec::new(), vec!["true".to_owned()]);
        let mut parameters = Parameters::new();
        for (at, name) in self.dimensions().into_iter().enumerate() {
            columns.push(format!("d{at}.value as {}", column(name)));
            joins.push(format!(
                "left join dimensions d{at} on d{at}.billing_period = l.month and d{at}.dimension_set_id = l.dimension_set_id \
                 and d{at}.dimension = $name{at}"
            ));
            parameters.push((format!("name{at}"), name.as_str().into()));
            for (number, (_, value)) in self.dimension_filters.iter().enumerate().filter(|(_, (own, _))| own == name) {
                conditions.push(format!("lower(d{at}.value) = lower($value{number})"));
                parameters.push((format!("value{number}"), value.as_str().into()));
            }
        }
        let sql = format!(
            "select {} from chosen_lines l {} where {}",
            columns.join(", "),
            joins.join(" "),
            conditions.join(" and ")
        );
        reader.define("cost_lines", &sql, parameters)
    }

    fn validate_names(&self, config: &Config, reader: &Reader<'_>) -> Result<()> {
        #[derive(Deserialize)]
        struct Stored {
            dimension: String,
        }
        if self.dimensions().is_empty() {
            return Ok(());
        }
        let stored: Vec<Stored> = reader.query("select distinct dimension from dimensions", Vec::new())?.rows()?;
        let stored: Vec<&String> = stored.iter().map(|row| &row.dimension).collect();
        for name in self.dimensions().into_iter().filter(|name| !stored.contains(name)) {
            let known = || GROUPINGS.into_iter().chain(config.dimensions.keys().map(String::as_str));
            let hint = nearest(name, known()).map(|meant| format!("did you mean {meant}? ")).unwrap_or_default();
            ensure!(
                config.dimensions.contains_key(name),
                Invalid(format!(
                    "there is no dimension {}; {hint}--by takes {}, and [dimensions] in the settings adds more",
                    quoted(name),
                    known().collect::<Vec<_>>().join(", ")
                ))
            );
            tracing::warn!("no row of the ledger has a {name}; if that dimension is new, `gpuledger run` fills it in");
        }
        Ok(())
    }

    fn keys(&self, each: impl Fn(&str) -> String) -> String {
        self.by.iter().map(|name| each(&column(name))).collect::<Vec<_>>().join(", ")
    }

    /// Values that differ only in letter case get one `group_id`, and one spelling in all rows.
    fn grouping(&self) -> String {
        let keys = self.keys(str::to_owned);
        let in_lower_case = self.keys(|key| format!("lower({key})"));
        let spellings = self.keys(|key| format!("min({key}) over (partition by lower({key})) as {key}"));
        format!(
            "select dense_rank() over (order by {in_lower_case}) as group_id, {spellings},
                is_earlier, priced_model, has_hours, cost, gpu_cost, gpu_hours
            from (
                select {keys}, is_earlier, priced_model, gpu_hours is not null as has_hours,
                    sum(cost) as cost, sum(gpu_cost) as gpu_cost, sum(gpu_hours) as gpu_hours
                from cost_lines
                group by {keys}, is_earlier, priced_model, cost_lines.gpu_hours is not null
            )"
        )
    }

    fn validate(&self, billing: &BillingStatus) -> Result<()> {
        let (months, billed) = (self.months, billing.months());
        let is_repeated = |(at, dimension)| self.by[..at].contains(dimension);
        ensure!(!self.by.iter().enumerate().any(is_repeated), Invalid("--by names a grouping twice".to_owned()));
        ensure!(months.from <= months.to, Invalid(format!("--from {} is after --to {}", months.from, months.to)));
        ensure!(months.each().any(|month| billed.contains(&month)), no_bill(months));
        if let Some(earlier) = self.earlier {
            ensure!(
                !self.by.iter().any(|name| TIMES.contains(&name.as_str())),
                Invalid("--compare cannot group by month, week or day; leave those out of --by".to_owned())
            );
            ensure!(
                earlier.to < months.from,
                Invalid(format!("{earlier} does not end before {months}; give --compare an earlier month"))
            );
        }
        let all = || self.earlier.into_iter().chain([months]).flat_map(Months::each);
        let missing: Vec<Month> = all().filter(|month| !billed.contains(month)).collect();
        if let Some(first) = missing.first() {
            // A month without a bill would pass for a fall or a rise.
            ensure!(self.earlier.is_none(), no_bill(first));
            tracing::warn!("the ledger has no bill for {} of these months, the first of them {first}", missing.len());
        }
        for month in all().filter(|month| billing.is_provisional(*month)) {
            tracing::warn!("{month} is provisional, and holds only what has been billed so far");
        }
        Ok(())
    }
}

/// Every name is a plain word, which `validate_names` has found in a list.
fn column(name: &str) -> String {
    format!("\"{name}\"")
}

fn warn_of_unknown_hours(reader: &Reader<'_>, currency: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Unknown {
        cost: Option<Money>,
    }
    let unknown = reader.query("select sum(gpu_cost) as cost from grouped_lines where not has_hours", Vec::new())?;
    if let Some(Unknown { cost: Some(cost) }) = unknown.rows()?.pop() {
        tracing::warn!(
            "the hours of {} of GPU cost are not known; `gpuledger doctor` says why",
            cost.display(currency)
        );
    }
    Ok(())
}
