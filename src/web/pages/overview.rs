//! The report as a page, with the trend and the forecast, and each of its tables in full.

use anyhow::Result;

use super::page::{Page, View};
use crate::gate::Refusal;
use crate::report::document::{Bar, Chart, GPU_STATES, Section, Series, axis, stacked};
use crate::report::{Figures, Period, Spend, TABLES, compose};
use crate::values::money::Money;

pub fn page(page: &Page<'_>) -> Result<View> {
    match Some(page.given("download")).filter(|id| !id.is_empty()).unwrap_or(page.given("table")) {
        "" => whole(page),
        "forecast" => Ok(View::of_all_time(page.dated("Overview", vec![forecast(page)?]))),
        "unit_days" => {
            let filters = ["service", "unit"].map(|name| (name, page.given(name)));
            let days =
                page.section("unit_days", "Days with both counts and a bill", "report/unit_days", &filters, |table| {
                    table
                })?;
            Ok(View::of(
                page.dated("Unit costs", vec![days.when_empty("This service has no such day in this period.")]),
            ))
        }
        wanted => {
            let table = TABLES.into_iter().find(|(id, _)| *id == wanted);
            let (id, title) = table.ok_or_else(|| Refusal::NotFound("this page has no such table".to_owned()))?;
            let section = page.report_table(id, title)?.when_empty("It has no rows in this period.");
            Ok(View::of(page.dated("Overview", vec![section])))
        }
    }
}

fn whole(page: &Page<'_>) -> Result<View> {
    let mut document = compose(&page.scope, &Figures::of(&page.scope)?);
    for Section { id, table, .. } in &mut document.sections {
        if let Some(table) = table {
            page.add_sorting(id, table);
        }
    }
    if let Some(at) = document.sections.iter().position(|section| section.id == "days") {
        let ahead = Some(forecast(page)?).filter(Section::has_content);
        let later = document.sections.split_off(at + 1);
        document.sections.extend([trend(page)?].into_iter().chain(ahead).chain(later));
    }
    Ok(View::of(document))
}

fn forecast(page: &Page<'_>) -> Result<Section> {
    let team = page.scope.team.as_deref();
    let section =
        page.section("forecast", "Forecast", "pages/forecast", &[("head", team.unwrap_or_default())], |table| {
            if team.is_some() || page.scope.teams.is_none() { table.without("team") } else { table }
        })?;
    Ok(section
        .with_note("All spend, from the latest bill. Four outcomes in five should lie between low and high.")
        .narrow())
}

fn trend(page: &Page<'_>) -> Result<Section> {
    let (scope, series) = (&page.scope, GPU_STATES.map(Series::from));
    let mut months: Vec<Spend> = scope.reader().rows("pages/trend", Vec::new())?;
    months.reverse();
    let amounts = |spend: &Spend| spend.by_state().map(Money::to_f64);
    let (top, ticks) =
        axis(months.iter().map(|spend| amounts(spend).iter().map(|amount| amount.max(0.0)).sum()).fold(0.0, f64::max));
    let bar = |spend: &Spend| {
        let month = spend.day?.month();
        Some(Bar {
            label: month.start().utc().format("%b %y").to_string(),
            value: spend.gpu_cost.display(&scope.billing.currency),
            is_incomplete: !Period::Month(month).days().all(|day| scope.has_day(day)),
            parts: stacked(&series, &amounts(spend), top),
            href: Some(scope.link("/", &[("period", &month.to_string())])),
        })
    };
    let axis = format!("GPU spend a month, {}", scope.billing.currency);
    let chart = Chart { axis, ticks, bars: months.iter().filter_map(bar).collect(), legend: series.to_vec() };
    let more = Some(scope.link("/explore", &[("period", "")]));
    Ok(Section { id: "trend", title: "Month by month".to_owned(), chart: Some(chart), more, ..Section::default() }
        .narrow())
}
