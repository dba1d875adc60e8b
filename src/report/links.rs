//! Links from a table's cells to the dashboard's pages.

use super::Scope;
use super::table::Table;

/// Stands for NULL in a link.
const NONE: &str = "(none)";

impl Table {
    /// Links a column's cells to a page, with the row's hidden columns and `more` as its filters.
    pub fn link(mut self, scope: &Scope<'_>, column: &str, path: &str, more: &[(&str, &str)]) -> Self {
        let Some(at) = self.columns.iter().position(|found| found.name == column) else { return self };
        for (cells, values) in self.rows.iter_mut().zip(&self.values).filter(|(_, values)| !values[column].is_null()) {
            let hidden = values
                .iter()
                .filter_map(|(name, value)| Some((name.strip_prefix('_')?, value.as_str().unwrap_or(NONE))));
            let hidden = hidden.filter(|(name, _)| more.iter().all(|(given, _)| given != name));
            cells[at].href = Some(scope.link(path, &hidden.chain(more.iter().copied()).collect::<Vec<_>>()));
        }
        self
    }
}

pub fn teams(scope: &Scope<'_>, table: Table) -> Table {
    let states = [
        ("gpu_cost", "gpu"),
        ("wasted", "wasted"),
        ("unmeasured", "unmeasured"),
        ("utilization", "busy"),
        ("all_spend", ""),
    ];
    let table = table.link(scope, "team", "/", &[]);
    states.into_iter().fold(table, |table, (column, state)| table.link(scope, column, "/ledger", &[("state", state)]))
}

pub fn runs(scope: &Scope<'_>, table: Table) -> Table {
    let table = table.link(scope, "run", "/run", &[]).link(scope, "gpu_cost", "/ledger", &[("state", "gpu")]);
    table.link(scope, "idle_cost", "/ledger", &[("state", "idle_in_a_job")])
}

pub fn budgets(scope: &Scope<'_>, table: Table) -> Table {
    let has_hours = table.values.iter().any(|row| !row["budget_gpu_hours"].is_null());
    let unused = ["budget_gpu_hours", "spent_gpu_hours", "forecast_gpu_hours"].into_iter().filter(|_| !has_hours);
    let mut table = unused.fold(table, Table::without).link(scope, "spent", "/ledger", &[("state", "gpu")]);
    for (cells, _) in table.rows.iter_mut().zip(&table.values).filter(|(_, values)| values["_period"].is_null()) {
        cells.iter_mut().for_each(|cell| cell.href = None);
    }
    table
}

pub fn advice(scope: &Scope<'_>, table: Table) -> Table {
    table.link(scope, "advice", "/advice", &[("next_step", "")])
}

pub fn commitments(scope: &Scope<'_>, table: Table) -> Table {
    // These are the company's, and are not shown to a team.
    let table = if scope.teams.is_some() { table.without("covered_share").without("net_saving") } else { table };
    table.link(scope, "commitment", "/ledger", &[]).link(scope, "unused_cost", "/ledger", &[("state", "unused")])
}

pub fn approvals(scope: &Scope<'_>, table: Table) -> Table {
    table.link(scope, "id", "/approval", &[]).link(scope, "actual_cost", "/approval", &[])
}
