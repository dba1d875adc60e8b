//! `gpuledger advise`.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde::Deserialize;

use super::output::{Format, say};
use super::runs::listing;
use super::{Exit, Global};
use crate::config::Invalid;
use crate::models::built_in;
use crate::report::grid::Grid;
use crate::state::{Dismissal, State};
use crate::text::{counted, one_line, quoted};
use crate::values::money::Money;
use crate::values::time::Time;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this team's advice
    #[arg(long, global = true)]
    team: Option<String>,
    #[arg(long, global = true, value_parser = ["idle", "schedule", "rightsize", "share", "spot", "commit"])]
    lever: Option<String>,
    /// The most items of each status in a table. JSON has them all
    #[arg(long, default_value_t = 20)]
    limit: usize,
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(Subcommand)]
enum Action {
    /// Show one item in full, whatever its status
    Show {
        /// The advice's id, which `gpuledger advise` shows
        id: String,
    },
    /// Set an item aside
    Dismiss {
        /// The advice's id, which `gpuledger advise` shows
        id: String,
        /// Why it will not be followed
        #[arg(long)]
        reason: String,
    },
    /// Bring a dismissed item back
    Restore {
        /// The id of dismissed advice
        id: String,
    },
    /// Show what earlier advice promised against what the bill shows that it saved, by quarter and team
    Results,
}

#[derive(Deserialize)]
struct Item {
    id: String,
    status: String,
    lever: String,
    team: Option<String>,
    title: String,
    monthly_saving: Option<Money>,
    monthly_amount: Option<Money>,
    evidence: Option<String>,
    assumptions: Option<String>,
    risk: Option<String>,
    risk_level: Option<String>,
    next_step: Option<String>,
    dismissed_reason: Option<String>,
}

/// Each status but `advised`, with its heading and what its amount is.
const OTHERS: [(&str, &str, &str); 5] = [
    ("renewal", "Renewals, which keep a saving that you have today", "keeps"),
    ("capacity_to_fill", "Capacity to fill: it is paid for either way, so stopping it saves nothing", "worth"),
    ("idea", "Ideas, which need work on the model first", "might save"),
    ("not_enough_data", "Not enough data", "costs"),
    ("dismissed", "Dismissed", "amount"),
];

/// A row of `queries/app/summary/other_providers.sql`.
#[derive(Deserialize)]
struct Other {
    provider: String,
}

pub fn main(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let config = global.config_for_reading()?;
    let changes = matches!(arguments.action, Some(Action::Dismiss { .. } | Action::Restore { .. }));
    let (lake, state) = global.open_existing(&config, changes)?;
    arguments.team.iter().try_for_each(|team| global.ensure_sees(&config, Some(team)))?;
    let reader = global.reader(&lake, &state)?;
    let team = listing::team(&config, &reader, arguments.team.as_deref())?;
    let filters = listing::filters([("team", team), ("lever", arguments.lever.clone())]);
    if arguments.action.is_none() && matches!(arguments.format, Format::Json) {
        return listing::list(&reader, "chosen_advice", filters, Format::Json).map(|_| Exit::Done);
    }
    let items: Vec<Item> = reader.query(built_in("summary/chosen_advice")?, filters.clone())?.rows()?;
    match &arguments.action {
        Some(Action::Results) => {
            if listing::list(&reader, "chosen_results", filters.clone(), arguments.format)? {
                let grid = Grid::of(reader.query(built_in("summary/acted_on")?, filters)?, &reader.currency()?)?;
                grid.iter().try_for_each(|grid| say(format_args!("\nActed on:\n\n{grid}")))?;
            }
        }
        None => {
            show_all(&items, arguments.limit, &reader.currency()?)?;
            for Other { provider } in reader.rows("summary/other_providers", Vec::new())? {
                say(format_args!("\nAdvice supports only AWS, so it leaves out the GPUs of {}.", one_line(&provider)))?;
            }
        }
        Some(Action::Show { id }) => show(find(&items, id)?, &reader.currency()?)?,
        Some(Action::Dismiss { id, reason }) => {
            ensure!(!reason.trim().is_empty(), Invalid("--reason is empty; say why, for whoever asks later".into()));
            let item = find(&items, id)?;
            record(&state, id, Some(reason.trim().to_owned()))?;
            say(format_args!("Dismissed: {}", one_line(&item.title)))?;
        }
        Some(Action::Restore { id }) => {
            let is_dismissed = state.dismissals()?.iter().any(|dismissal| dismissal.advice_id == *id);
            ensure!(is_dismissed, Invalid(format!("{} is not dismissed; `gpuledger advise` lists those", quoted(id))));
            record(&state, id, None)?;
            say(format_args!("Restored: {}", one_line(id)))?;
        }
    }
    Ok(Exit::Done)
}

fn find<'a>(items: &'a [Item], id: &str) -> Result<&'a Item> {
    let item = items.iter().find(|item| item.id == id);
    item.ok_or_else(|| Invalid(format!("no advice has the id {}; `gpuledger advise` lists them", quoted(id))).into())
}

fn record(state: &State, id: &str, reason: Option<String>) -> Result<()> {
    let person = whoami::username().unwrap_or_else(|_| "unknown".to_owned());
    state.dismiss(&Dismissal { advice_id: id.to_owned(), reason, person, recorded_at: Time::now() })
}

fn show_all(items: &[Item], limit: usize, currency: &str) -> Result<()> {
    let with_status = |status: &'static str| items.iter().filter(move |item| item.status == status);
    let total: Money = with_status("advised").filter_map(|item| item.monthly_saving).sum();
    match with_status("advised").count() {
        0 => say("There is no saving to advise.")?,
        count => say(format_args!(
            "{} would save {} a month. The savings do not overlap, so they can be added.",
            counted(count, "item"),
            total.display(currency)
        ))?,
    }
    let say_rest = |status: &'static str| match with_status(status).skip(limit).count() {
        0 => Ok(()),
        rest => say(format_args!("\nAnd {rest} more; raise --limit to see them.")),
    };
    with_status("advised").take(limit).try_for_each(|item| say("").and_then(|()| show(item, currency)))?;
    say_rest("advised")?;
    for (status, heading, amount) in OTHERS.into_iter().filter(|(status, ..)| with_status(status).next().is_some()) {
        let mut grid = Grid::new([("id", false), ("team", false), (&*format!("{amount} a month"), true), ("", false)]);
        for item in with_status(status).take(limit) {
            let reason = item.dismissed_reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            grid.push([
                item.id.clone(),
                item.team.clone().unwrap_or_default(),
                item.monthly_amount.map_or("-".to_owned(), |amount| amount.display(currency)),
                format!("{}{reason}", item.title),
            ]);
        }
        say(format_args!("\n{heading}:\n\n{grid}"))?;
        say_rest(status)?;
    }
    if !items.is_empty() {
        say(
            "\n`gpuledger advise show ID` gives an item in full; `gpuledger advise dismiss ID --reason WHY` sets it aside.",
        )?;
    }
    Ok(())
}

fn show(item: &Item, currency: &str) -> Result<()> {
    let saving = item.monthly_saving.filter(|_| item.status == "advised");
    let lead = saving.map_or(item.status.replace('_', " "), |saving| format!("{} a month", saving.display(currency)));
    say(format_args!("{lead}: {}", one_line(&item.title)))?;
    let whose = format!("{}, for {} ({})", item.lever, item.team.as_deref().unwrap_or("the company"), item.id);
    let risk = item
        .risk
        .as_ref()
        .map(|risk| item.risk_level.as_ref().map_or(risk.clone(), |level| format!("({level}) {risk}")));
    for (name, text) in [
        ("Lever", Some(&whose)),
        ("Evidence", item.evidence.as_ref()),
        ("Assumptions", item.assumptions.as_ref()),
        ("Risk", risk.as_ref()),
        ("Next step", item.next_step.as_ref()),
        ("Dismissed", item.dismissed_reason.as_ref()),
    ] {
        text.into_iter().try_for_each(|text| say(format_args!("  {name:<12} {}", one_line(text))))?;
    }
    Ok(())
}
