//! Advice, and dismissing or restoring an item.

use anyhow::{Result, bail, ensure};
use axum::body::Bytes;
use axum::response::{IntoResponse, Redirect, Response};

use super::forms::{RejectedForm, action_form, posted, reason_in};
use super::page::{Page, View};
use crate::config::Invalid;
use crate::gate::Refusal;
use crate::report::document::{Document, Figure, Section};
use crate::report::links;
use crate::report::table::Table;
use crate::state::Dismissal;
use crate::values::role::Role;
use crate::values::time::Time;
use crate::web::context::RequestContext;
use crate::web::drafts::Form;

const ROLE: Role = Role::Request;

pub fn page(page: &Page<'_>) -> Result<View> {
    if page.query.contains_key("item") {
        return item(page, &RejectedForm::after_sign_in(page).unwrap_or_default());
    }
    let link = |table| links::shown(&page.scope, "savings", table);
    let sections = vec![
        page.section("savings", "Savings", "pages/advised", &[], link)?
            .with_note("The savings do not overlap, so they can be added. Open one for its evidence and next step.")
            .when_empty("No savings are open. Most recommendations need two weeks of bills and telemetry."),
        page.section("others", "Not counted as savings", "pages/not_advised", &[], |table| {
            link(table.without_empty(&["dismissed_by"]))
        })?
        .with_note("Unused capacity, renewals, ideas, dismissed advice and missing data."),
    ];
    Ok(View::of_all_time(Document::of("Advice", "Based on your own bills and telemetry".to_owned(), sections)))
}

/// Among the advice that the viewer may see.
fn opened(page: &Page<'_>) -> Result<Table> {
    let item = page.scope.table("pages/advice_item", &[("item", page.given("item"))], 1)?;
    let gone = "this advice is no longer given, or is not for your teams; what it was about may have changed";
    ensure!(!item.rows.is_empty(), Refusal::NotFound(gone.to_owned()));
    Ok(item)
}

fn item(page: &Page<'_>, RejectedForm { form, problem }: &RejectedForm) -> Result<View> {
    let item = opened(page)?;
    let verb = if item.values[0]["dismissed_by"].is_null() { "Dismiss" } else { "Restore" };
    let title = item.values[0]["_title"].as_str().unwrap_or_default().to_owned();
    let facts = Section { id: "item", title, facts: Figure::from_first_row(&item), ..Section::default() };
    let document =
        Document { notices: Vec::from_iter(problem.clone()), ..Document::of("Advice", String::new(), vec![facts]) };
    Ok(View { extra: Some(action_form(page, verb, ROLE, form, None)), ..View::unfiltered(document) })
}

pub async fn act(context: RequestContext, body: Bytes) -> Response {
    let act = |page: &Page<'_>, form: &Form| {
        page.who.ensure_role(ROLE)?;
        let (item, reason, state) = (opened(page)?, reason_in(form)?, page.gate.state);
        let (action, kept_reason) = match form.get("action").map(String::as_str) {
            Some("dismiss") => ("dismissed advice", Some(reason.clone())),
            Some("restore") => ("restored advice", None),
            _ => bail!(Invalid("choose one of the buttons".to_owned())),
        };
        let (id, person) = (page.given("item"), page.who.person.clone());
        state.transaction(|| {
            state.dismiss(&Dismissal {
                advice_id: id.to_owned(),
                reason: kept_reason,
                person,
                recorded_at: Time::now(),
            })?;
            page.who.record_action(state, action, item.values[0]["team"].as_str(), &format!("{id}: {reason}"))
        })?;
        Ok(Redirect::to(&page.address(&[])).into_response())
    };
    posted(context, body, act, item).await
}
