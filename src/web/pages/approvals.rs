//! Requests and approvals in a browser, and the decisions on them.

use anyhow::Result;
use axum::body::Bytes;
use axum::response::{IntoResponse, Redirect, Response};
use minijinja::context;

use super::forms::{RejectedForm, posted};
use super::page::{Page, View};
use crate::config::Invalid;
use crate::gate::{Decision, Extension, Record, Refusal, Remark, facts, status_at, summary};
use crate::report::document::{Document, Figure, Section};
use crate::report::table::Table;
use crate::state::{Approval, ApprovalStatus};
use crate::values::money::Money;
use crate::values::role::Role;
use crate::web::context::RequestContext;
use crate::web::drafts::Form;
use crate::web::problem::sentence;

pub fn list(page: &Page<'_>) -> Result<View> {
    let (scope, now) = (&page.scope, page.gate.now.seconds().to_string());
    let requests = |id, title, is_waiting: &str| {
        let link = |table: Table| table.link(scope, "request", "/approval", &[]);
        page.section(id, title, "pages/requests", &[("waiting", is_waiting), ("now", &now)], link)
    };
    let granted = page.report_table("approvals", "Approved and actual cost")?;
    let sections = vec![
        requests("waiting", "Waiting for a decision", "true")?.when_empty("No request is waiting."),
        granted.with_note(format!(
            "Approvals that were active in {}, with their total cost so far.",
            scope.period.in_words()
        )),
        requests("decided", "Decided", "false")?,
    ];
    let threshold = page.gate.config.gate().threshold.display(&scope.billing.currency);
    let document = Document::of("Approvals", format!("A launch above {threshold} a day needs approval"), sections);
    Ok(View { extra: Some(("ask.html", context! { href => scope.link("/approvals/new", &[]) })), ..View::of(document) })
}

pub fn one(page: &Page<'_>) -> Result<View> {
    view(page, &RejectedForm::after_sign_in(page).unwrap_or_default())
}

fn view(page: &Page<'_>, RejectedForm { form, problem }: &RejectedForm) -> Result<View> {
    let Record { approval, actual_cost, context, .. } = page.gate.show(page.who, id_of(page)?)?;
    let listed = |id, title: &str, facts: Vec<(&str, String)>| {
        let facts = facts.into_iter().map(|(label, fact)| Figure::new(label, fact, "", None)).collect();
        Section { id, title: title.to_owned(), facts, ..Section::default() }
    };
    let sections = vec![
        listed(
            "context",
            "The team's budget and usage",
            context.iter().map(|(label, fact)| (label.as_str(), sentence(fact))).collect(),
        ),
        listed("checklist", "The checklist", facts(&approval)),
        page.section(
            "spend",
            "Spend under this approval",
            "pages/approval_spend",
            &[("id", page.given("id"))],
            |table| table,
        )?,
        page.section("history", "History", "pages/approval_history", &[("id", page.given("id"))], |table| table)?,
    ];
    let may = |decision| page.gate.ensure_may_decide(page.who, &approval, decision);
    let why_not = may(Decision::Approve).err().and_then(|error| match error.downcast() {
        Ok(Refusal::NotAllowed(why)) => Some(sentence(&why)),
        _ => None,
    });
    let is_waiting = approval.status == ApprovalStatus::Pending;
    let [approve, deny, revoke] =
        [Decision::Approve, Decision::Deny, Decision::Revoke].map(|decision| may(decision).is_ok());
    let is_granted = approval.status == ApprovalStatus::Approved && approval.extends.is_none();
    let extra = context! {
        id => approval.id, form, approve, deny, why_not,
        withdraw => revoke && is_waiting && !deny,
        revoke => revoke && approval.is_in_force(page.gate.now),
        extend => is_granted && page.who.ensure_may(Role::Request, &approval.team).is_ok(),
    };
    let document = Document {
        figures: figures(page, &approval, actual_cost),
        notices: Vec::from_iter(problem.clone()),
        ..Document::of(&format!("Request {} of {}", approval.id, approval.team), summary(&approval), sections)
    };
    Ok(View { extra: Some(("decision.html", extra)), ..View::unfiltered(document) })
}

fn figures(page: &Page<'_>, approval: &Approval, actual_cost: Option<Money>) -> Vec<Figure> {
    let money = |amount: Option<Money>, otherwise: &str| {
        amount.map_or(otherwise.to_owned(), |amount| amount.display(&approval.currency))
    };
    let word = if approval.is_in_force(page.gate.now) { "until" } else { "on" };
    let until = approval.ends_at.map(|end| format!("{word} {} UTC", end.utc().format("%-d %b %Y, %H:%M")));
    let second_tier = approval.needs_second_tier.then(|| "it needs two approvers".to_owned());
    let billed = approval.ends_at.map(|_| {
        let link = actual_cost.map(|_| "#spend".to_owned());
        Figure::new("Billed so far", money(actual_cost, "None found"), "the bill is about a day behind", link)
    });
    let daily = format!("{} a day", money(approval.daily_cost, "unknown"));
    let mut figures = vec![
        Figure::new("Status", status_at(approval, page.gate.now), until.or(second_tier).unwrap_or_default(), None),
        Figure::new("Amount", money(approval.amount, "No limit"), daily, None),
    ];
    figures.extend(billed);
    figures
}

/// Decides on a request, or asks for more time on an approval.
pub async fn decide(context: RequestContext, body: Bytes) -> Response {
    let act = |page: &Page<'_>, form: &Form| {
        let (id, choice) = (id_of(page)?, form.get("decision").cloned());
        let request = if choice.as_deref() == Some("extend") {
            let hours = form.get("hours").and_then(|hours| hours.trim().parse().ok());
            let hours = hours.ok_or_else(|| Invalid("say how many more hours it needs".to_owned()))?;
            page.gate.extend(
                page.who,
                id,
                &Extension { hours, reason: form.get("why_longer").cloned().unwrap_or_default() },
            )?
        } else {
            let decision =
                serde_json::from_value(choice.into()).map_err(|_| Invalid("choose one of the buttons".to_owned()))?;
            let reason = form.get("reason").cloned();
            let is_withdrawn =
                decision == Decision::Revoke && page.gate.find(page.who, id)?.status == ApprovalStatus::Pending;
            page.gate.decide(
                page.who,
                id,
                decision,
                &Remark { reason: reason.or(is_withdrawn.then(|| "withdrawn".to_owned())) },
            )?
        };
        Ok(Redirect::to(&format!("/approval?id={}", request.id)).into_response())
    };
    posted(context, body, act, view).await
}

fn id_of(page: &Page<'_>) -> Result<i64> {
    Ok(page.given("id").parse().map_err(|_| Refusal::NotFound("there is no such request".to_owned()))?)
}
