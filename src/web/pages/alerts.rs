//! Alerts, and silencing one.

use anyhow::{Result, bail, ensure};
use axum::body::Bytes;
use axum::response::{IntoResponse, Redirect, Response};

use super::forms::{RejectedForm, action_form, posted, reason_in};
use super::page::{Page, View};
use crate::config::Invalid;
use crate::gate::Refusal;
use crate::report::Scope;
use crate::report::document::{Document, Figure, Section};
use crate::report::table::{Cell, Table};
use crate::rules::{Rules, WATCHER_RULES};
use crate::state::{Alert, Silence};
use crate::values::role::Role;
use crate::values::time::{DAY, Time};
use crate::web::context::RequestContext;
use crate::web::drafts::Form;

const USUAL_SILENCE: i64 = 7 * DAY;

pub fn page(page: &Page<'_>) -> Result<View> {
    if page.query.contains_key("id") {
        return one(page, &RejectedForm::after_sign_in(page).unwrap_or_default());
    }
    let (alerts, rules, now) =
        (page.gate.state.alerts()?, Rules::load(page.gate.config).ok(), page.gate.now.seconds().to_string());
    let linked = |table: Table| {
        let mut table = table.link(&page.scope, "silence", "/alerts", &[]).headed("silence", "Details");
        for (cells, values) in table.rows.iter_mut().zip(&table.values) {
            let id = values["_id"].as_str().and_then(|id| id.parse().ok());
            let Some(old) = alerts.iter().find(|old| Some(old.id) == id) else { continue };
            for (cell, column) in cells.iter_mut().zip(&table.columns) {
                match column.name.as_str() {
                    "alert" => cell.href = subject_of(&old.alert, &page.scope),
                    "what_to_do" => *cell = Cell { text: fix_of(&old.alert, rules.as_ref()), href: None },
                    _ => {}
                }
            }
        }
        table
    };
    let section = |id, title, is_open, unused: &[&str]| {
        let without = |table| unused.iter().copied().fold(linked(table), Table::without);
        page.section(id, title, "pages/alerts", &[("open", is_open), ("now", &now)], without)
    };
    let sections = vec![
        section("open", "Open", "true", &[])?.when_empty("No alert is open."),
        section("resolved", "Resolved", "false", &["what_to_do", "silence"])?,
    ];
    Ok(View::of_all_time(Document::of("Alerts", "The most severe first, in UTC".to_owned(), sections)))
}

fn fix_of(alert: &Alert, rules: Option<&Rules>) -> String {
    let own = rules.and_then(|rules| rules.iter().find(|(name, _)| *name == alert.rule)?.1.ok()?.fix.clone());
    let command = || alert.command.as_ref().map(|command| format!("Run: {command}"));
    own.or_else(command).unwrap_or_else(|| "Its message says what to do.".to_owned())
}

/// The page about what it names. Its command says what that is, so that users' own rules get a link too.
fn subject_of(alert: &Alert, scope: &Scope<'_>) -> Option<String> {
    let words = alert.command.as_deref().and_then(shlex::split).unwrap_or_default();
    let words: Vec<&str> = words.iter().skip(1).map(String::as_str).collect();
    let month = alert.raised_at.month().to_string();
    let month = words.windows(2).find(|pair| matches!(pair[0], "--month" | "--to")).map_or(&*month, |pair| pair[1]);
    let (period, team) = (("period", month), ("team", alert.team.as_deref().unwrap_or_default()));
    Some(match words[..] {
        ["explain", "run", run, ..] => scope.link("/run", &[("run", run), ("period", "")]),
        ["explain", "resource", resource, ..] => scope.link("/ledger", &[("resource", resource), period]),
        ["explain", "team", ..] => scope.link("/", &[period, team]),
        ["gate", "show", id, ..] => format!("/approval?id={}", id.parse::<i64>().ok()?),
        ["doctor", ..] => "/health".to_owned(),
        _ if alert.rule.starts_with("budget") => scope.link("/", &[("table", "budgets"), period, team]),
        _ if alert.rule.starts_with("commitment") => scope.link("/commitments", &[period]),
        ["costs", ..] => scope.link("/explore", &[("by", "project"), ("period", ""), team]),
        _ if WATCHER_RULES.contains(&alert.rule.as_str()) => scope.link("/fleet", &[period, team]),
        _ => scope.link("/", &[period, ("team", alert.team.as_deref()?)]),
    })
}

/// The alert that the address names. A silence covers every alert of its name, so the viewer must see all of those.
fn opened(page: &Page<'_>) -> Result<Alert> {
    let alerts = page.gate.state.alerts()?;
    let is_seen = |alert: &Alert| alert.team.as_ref().map_or(page.who.teams.is_none(), |team| page.who.sees(team));
    let found = alerts.iter().find(|old| old.id.to_string() == page.given("id") && is_seen(&old.alert));
    let alert = &found.ok_or_else(|| Refusal::NotFound("there is no such alert for your teams".to_owned()))?.alert;
    let is_shared =
        alerts.iter().any(|old| old.resolved_at.is_none() && old.alert.name() == alert.name() && !is_seen(&old.alert));
    ensure!(
        !is_shared || page.context.parts.method == "GET",
        Refusal::NotAllowed("its silence would also cover other teams".to_owned())
    );
    Ok(alert.clone())
}

/// People may snooze a warning about their own idle machines. The other alerts watch over them.
fn role_for(alert: &Alert) -> Role {
    if WATCHER_RULES.contains(&alert.rule.as_str()) { Role::Request } else { Role::Approve }
}

fn one(page: &Page<'_>, RejectedForm { form, problem }: &RejectedForm) -> Result<View> {
    let (alert, now) = (opened(page)?, page.gate.now);
    let silence =
        page.gate.state.silences()?.into_iter().find(|silence| silence.name == alert.name() && silence.until > now);
    let silenced = |Silence { until, reason, person, .. }: &Silence| {
        format!("Until {}, by {}: {reason}", until.date(), person.as_deref().unwrap_or("somebody"))
    };
    let facts = [
        ("Severity", Some(alert.severity.name().to_owned()), None),
        ("About", Some(alert.series.clone()), subject_of(&alert, &page.scope)),
        ("Raised", Some(alert.raised_at.utc().format("%-d %b %Y, %H:%M UTC").to_string()), None),
        ("What happened", Some(alert.message.clone()), None),
        ("What to do", Some(fix_of(&alert, Rules::load(page.gate.config).ok().as_ref())), None),
        ("Silenced", silence.as_ref().map(silenced), None),
    ];
    let facts = facts.into_iter().filter_map(|(label, fact, href)| Some(Figure::new(label, fact?, "", href))).collect();
    let section = Section { id: "item", title: alert.title.clone(), facts, ..Section::default() };
    let (verb, until) =
        if silence.is_some() { ("Unsilence", None) } else { ("Silence", Some((now + USUAL_SILENCE).date())) };
    let document =
        Document { notices: Vec::from_iter(problem.clone()), ..Document::of("Alert", String::new(), vec![section]) };
    Ok(View {
        extra: Some(action_form(page, verb, role_for(&alert), form, until.as_deref())),
        ..View::unfiltered(document)
    })
}

pub async fn act(context: RequestContext, body: Bytes) -> Response {
    let act = |page: &Page<'_>, form: &Form| {
        let (alert, state, now) = (opened(page)?, page.gate.state, page.gate.now);
        page.who.ensure_role(role_for(&alert))?;
        let reason = reason_in(form)?;
        let (action, until) = match form.get("action").map(String::as_str) {
            Some("silence") => {
                let until = form.get("until").and_then(|day| day.parse::<Time>().ok()).filter(|until| *until > now);
                (
                    "silenced an alert",
                    until.ok_or_else(|| Invalid("give a day after today on which the silence ends".to_owned()))?,
                )
            }
            Some("unsilence") => ("ended a silence", now),
            _ => bail!(Invalid("choose one of the buttons".to_owned())),
        };
        let (name, person) = (alert.name(), Some(page.who.person.clone()));
        state.transaction(|| {
            page.who.record_action(state, action, alert.team.as_deref(), &format!("{name}: {reason}"))?;
            state.silence(&Silence { name, until, reason, person })
        })?;
        Ok(Redirect::to(&page.address(&[])).into_response())
    };
    posted(context, body, act, one).await
}
