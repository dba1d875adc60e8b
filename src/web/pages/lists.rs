//! The pages that are a report, or tables.

use anyhow::Result;
use datafusion::arrow::datatypes::DataType;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::{Page, View};
use crate::config::Invalid;
use crate::engine::Reader;
use crate::models::built_in;
use crate::report::document::{Document, Figure, Section};
use crate::report::statement::{Statements, adjustments_in, part_of};
use crate::report::table::Table;
use crate::report::{Figures, Period, compose, links};
use crate::text::counted;
use crate::text::quantity;
use crate::values::money::{self, Money};
use crate::values::time::Time;

const LEDGER_FILTERS: [&str; 7] = ["state", "project", "workload", "run", "resource", "commitment", "day"];

pub fn overview(page: &Page<'_>) -> Result<View> {
    let mut document = compose(&page.scope, &Figures::of(&page.scope)?);
    // These have no page of their own, so their downloads hold more than their first rows.
    let by_tag = |id, tag| page.paged(id, "", |skipped, most| page.scope.by_tag(tag, skipped, most));
    let listed = |id| page.section(id, "", &format!("report/{id}"), &[], |table| table);
    document.sections = match page.given("download") {
        "projects" => vec![by_tag("projects", "project")?],
        "workloads" => vec![by_tag("workloads", "workload")?],
        "budgets" => vec![listed("budgets")?],
        "units" => vec![listed("units")?],
        _ => document.sections,
    };
    Ok(View::of(document))
}

pub fn teams(page: &Page<'_>) -> Result<View> {
    let scope = &page.scope;
    let month = Period::Month(scope.last_month());
    let teams = page.section("teams", "Spend", "report/teams", &[], |table| links::teams(scope, table))?;
    let budgets = page.section("budgets", "Budgets", "report/budgets", &[], |table| links::budgets(scope, table))?;
    let fleet =
        page.section("fleet", "GPU usage", "pages/fleet_figures", &[], |table| table.link(scope, "team", "/", &[]))?;
    let statement = Figure::new(
        "For finance",
        format!("The chargeback statement of {}", month.in_words()),
        "",
        Some(scope.link("/statement", &[("period", &month.to_string())])),
    );
    let in_month = format!("In {}.", month.in_words());
    let sections = vec![
        teams.with_note("Before shared costs are divided.").when_empty("No team has spend in this period."),
        budgets.with_note(&in_month).when_empty("No budget is set. Add gpu_budget to a team."),
        fleet.with_note(&in_month),
        Section { id: "statement", title: "Chargeback".to_owned(), facts: vec![statement], ..Section::default() },
    ];
    Ok(View::of(page.dated("Teams", sections)))
}

pub fn runs(page: &Page<'_>) -> Result<View> {
    let fields = &["search", "status"];
    let runs =
        page.section("runs", "Most expensive first", "report/runs", fields, |table| links::runs(&page.scope, table))?;
    let if_empty = if fields.iter().any(|name| !page.given(name).is_empty()) {
        "No run of this period matches. Try fewer words, or another period."
    } else {
        "No run held a GPU in this period. Runs come from Slurm's records, Kubernetes pods and run tags."
    };
    let runs =
        runs.with_note("Only GPU time in this period is counted. Open a run to see its total.").when_empty(if_empty);
    Ok(View { fields, ..View::of(page.dated("Runs", vec![runs])) })
}

pub fn commitments(page: &Page<'_>) -> Result<View> {
    let section = page.section("commitments", "Least used first", "report/commitments", &[], |table| {
        links::commitments(&page.scope, table)
    })?;
    let own = if page.scope.teams.is_some() {
        " Utilization is the whole commitment's; the costs are the team's own part."
    } else {
        ""
    };
    let section = section.with_note(format!("In {}.{own}", Period::Month(page.scope.last_month()).in_words()));
    Ok(View::of(page.dated(
        "Commitments",
        vec![section.when_empty("No Savings Plan, reservation or Capacity Block was billed in this month.")],
    )))
}

pub fn advice(page: &Page<'_>) -> Result<View> {
    let scope = &page.scope;
    let item = scope.table("pages/advice_item", &[("item", page.given("item"))], 0, 1)?;
    let title = item.values.first().and_then(|row| row["_title"].as_str()).unwrap_or_default().to_owned();
    let opened = Section { id: "item", title, facts: Figure::from_first_row(&item), ..Section::default() };
    let advised = page.section("savings", "Savings", "pages/advised", &[], |table| links::advice(scope, table))?;
    let others = page
        .section("others", "Not counted as savings", "pages/not_advised", &[], |table| links::advice(scope, table))?;
    let sections = [opened].into_iter().filter(|opened| !opened.facts.is_empty()).chain([
        advised
            .with_note(
                "The savings do not overlap, so they can be added. Open one for its evidence, risk and next step.",
            )
            .when_empty("No savings were found. Most recommendations need two weeks of bills and telemetry."),
        others.with_note("Unused capacity, renewals, ideas, dismissed advice and missing data."),
    ]);
    Ok(View {
        fields: &["item"],
        ..View::of_all_time(Document::of(
            "Advice",
            "Based on your own bills and telemetry".to_owned(),
            sections.collect(),
        ))
    })
}

pub fn alerts(page: &Page<'_>) -> Result<View> {
    let section = |id, title, is_open: &str| {
        page.paged(id, title, |skipped, most| page.scope.table("pages/alerts", &[("open", is_open)], skipped, most))
    };
    let open = section("open", "Open", "true")?.when_empty("No alert is open.");
    let resolved = section("resolved", "Resolved", "false")?;
    Ok(View::of_all_time(Document::of("Alerts", "The newest first, in UTC".to_owned(), vec![open, resolved])))
}

pub fn health(page: &Page<'_>) -> Result<View> {
    let scope = &page.scope;
    let section = |id: &'static str, title: &str| page.section(id, title, &format!("pages/{id}"), &[], |table| table);
    let unmeasured = page.section("unmeasured", "GPUs without telemetry", "pages/unmeasured", &[], |table| {
        table.link(scope, "unmeasured_cost", "/ledger", &[("state", "unmeasured")])
    })?;
    let mut sections = vec![
        unmeasured
            .with_note("They are never counted as idle.")
            .when_empty("No GPU time in this period is without telemetry."),
        section("restatements", "Restated figures")?.with_note("These changed after they were first published."),
    ];
    // For a team these would be empty, which would read as all being well.
    if scope.teams.is_none() {
        let months =
            page.section("months", "Bills", "pages/months", &[], |table| table.link(scope, "cost", "/ledger", &[]))?;
        sections.splice(
            ..0,
            [
                section("sources", "Sources")?.when_empty("No source has been read yet. Run `gpuledger run`."),
                months,
                section("gaps", "Gaps in attribution and pricing")?.when_empty("There are no gaps in this month."),
            ],
        );
        sections.push(section("skipped", "Skipped lines")?);
    }
    let reach = scope
        .billing
        .billed_until
        .map(|until| format!("Billing data through {} UTC", until.utc().format("%-d %B %Y, %H:%M")));
    Ok(View::of(Document::of("Data health", reach.unwrap_or_else(|| "No bill has been read yet".to_owned()), sections)))
}

pub fn ledger(page: &Page<'_>) -> Result<View> {
    #[derive(Deserialize)]
    struct Totals {
        rows: i64,
        cost: Option<Money>,
        gpu_hours: Option<f64>,
    }
    let scope = &page.scope;
    let day = page
        .query
        .get("day")
        .map(|day| day.parse::<Time>())
        .transpose()
        .map_err(Invalid)?
        .map(Time::date)
        .unwrap_or_default();
    let filters = LEDGER_FILTERS.map(|name| (name, if name == "day" { day.as_str() } else { page.given(name) }));
    scope.reader().define("chosen", built_in("pages/chosen")?, scope.parameters(&filters))?;
    let rows = page.section("ledger", "Rows", "pages/ledger", &[], |table| table.link(scope, "run", "/run", &[]))?;
    let totals = scope
        .reader()
        .query("select count(*) as rows, sum(cost) as cost, sum(gpu_hours) as gpu_hours from chosen", Vec::new())?;
    let figures = totals.rows()?.pop().and_then(|Totals { rows, cost, gpu_hours }| {
        Some(vec![
            Figure::new(
                "Cost",
                cost?.display(&scope.billing.currency),
                format!("amortized and net, over {}", counted(rows, "row")),
                None,
            ),
            Figure::new("GPU-hours", gpu_hours.map_or("Unknown".to_owned(), quantity), "as billed", None),
        ])
    });
    let rows = rows
        .with_note("Most expensive first.")
        .when_empty("No row matches. Remove a filter, or choose another period.");
    Ok(View {
        fields: &["state"],
        ..View::of(Document { figures: figures.unwrap_or_default(), ..page.dated("Ledger", vec![rows]) })
    })
}

pub fn statement(page: &Page<'_>) -> Result<View> {
    let (gate, month) = (page.gate, page.scope.last_month());
    let everything = Reader::open(gate.lake, gate.state)?;
    let mut statement = Statements { config: gate.config, reader: &everything, state: gate.state }.of(month)?;
    statement.lines.retain(|line| page.scope.teams.as_ref().is_none_or(|teams| teams.contains(&line.team)));
    let values = statement.lines.iter().map(|line| {
        json!({
            "team": line.team, "cost_centre": line.cost_centre, "part": part_of(line), "line": line.line, "detail": line.detail,
            "usage_period": line.usage_period.to_string(), "amount": line.amount.to_f64(),
        })
    });
    let (text, amount) = (&DataType::Utf8, &DataType::Decimal128(money::PRECISION, money::PLACES));
    let columns = [
        ("team", text),
        ("cost_centre", text),
        ("part", text),
        ("line", text),
        ("detail", text),
        ("usage_period", text),
        ("amount", amount),
    ];
    let values = values.filter_map(|row| if let Value::Object(row) = row { Some(row) } else { None }).collect();
    let lines = Section::of("statement", "Lines", Table::from_values(&columns, values, &statement.currency));
    let figure =
        |label: &str, amount: Money, note: &str| Figure::new(label, amount.display(&statement.currency), note, None);
    let figures = vec![
        figure("Amortized cost", statement.total(&["amortized"]), "what was used, with shared costs"),
        figure("Bridge", statement.total(&["bridge"]), "commitments that are paid at another time, or by another team"),
        figure("Invoiced", statement.total(&["amortized", "bridge"]), "amortized cost plus the bridge"),
        figure("Adjustments", adjustments_in(&statement.lines), "corrections to closed months, charged in addition"),
    ];
    let lines = Section { csv: Some(statement.as_csv(gate.config)?), ..lines };
    let subtitle = format!("{}: {}", Period::Month(month).in_words(), statement.status);
    Ok(View::of(Document {
        figures: if statement.lines.is_empty() { Vec::new() } else { figures },
        ..Document::of(
            "Chargeback statement",
            subtitle,
            vec![lines.when_empty("There is nothing to charge in this month.")],
        )
    }))
}
