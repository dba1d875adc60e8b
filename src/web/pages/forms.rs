//! What every form shares: it must be this site's own, and nothing that was typed into it is lost.

use anyhow::Result;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use minijinja::context;

use super::layout;
use super::page::{Page, View, pairs};
use crate::config::Invalid;
use crate::text::{one_line, shortened};
use crate::values::role::Role;
use crate::web::context::RequestContext;
use crate::web::drafts::Form;
use crate::web::problem::Problem;

const MOST_REASON_CHARS: usize = 600;
const OUT_OF_DATE: &str = "this form was out of date, so nothing was done; look it over, and send it again";

/// A form as it was filled in, and why it has come back.
#[derive(Default)]
pub struct RejectedForm {
    pub form: Form,
    pub problem: Option<String>,
}

impl RejectedForm {
    /// The form that was sent before its author had to sign in again, if the address names one.
    pub fn after_sign_in(page: &Page<'_>) -> Option<Self> {
        let problem =
            Some("You had to sign in again, so nothing was sent. Look it over, and send it again.".to_owned());
        Some(Self { form: page.context.app.drafts.get(page.given("draft"))?, problem })
    }
}

/// Carries out a form with `act`. If that is refused, `again` shows the form's page with what was typed.
pub async fn posted(
    context: RequestContext,
    body: Bytes,
    act: fn(&Page<'_>, &Form) -> Result<Response>,
    again: fn(&Page<'_>, &RejectedForm) -> Result<View>,
) -> Response {
    layout::or_failure(context, move |context, gate| {
        context.ensure_same_site()?;
        let form = pairs(&body);
        let who = match context.identify(gate.state) {
            Err(error)
                if error
                    .downcast_ref::<Problem>()
                    .is_some_and(|problem| problem.status == StatusCode::UNAUTHORIZED) =>
            {
                let (uri, draft) = (&context.parts.uri, context.app.drafts.keep(&form)?);
                let query = uri.query().map(|query| format!("{query}&")).unwrap_or_default();
                return Ok(layout::to_sign_in(&format!("{}?{query}draft={draft}", uri.path())));
            }
            identified => identified?,
        };
        let page = Page::open(context, gate, &who)?;
        let problem = if context.is_own_form(&who, form.get("form_token"))? {
            match act(&page, &form) {
                Ok(response) => return Ok(response),
                Err(error) => Problem::from(error),
            }
        } else {
            Problem::new(StatusCode::FORBIDDEN, OUT_OF_DATE)
        };
        let view = again(&page, &RejectedForm { form, problem: Some(problem.as_sentence()) })?;
        Ok((problem.status, layout::respond(&page, view)?).into_response())
    })
    .await
}

/// The reason that was typed, which no action goes without.
pub fn reason_in(form: &Form) -> Result<String> {
    let reason = form.get("reason").ok_or_else(|| Invalid("give a reason, for whoever looks next".to_owned()))?;
    Ok(shortened(&one_line(reason.trim()), MOST_REASON_CHARS))
}

/// The values of `action.html`. `verb` is its button, and in lower case the form's `action`.
pub fn action_form(
    page: &Page<'_>,
    verb: &str,
    role: Role,
    form: &Form,
    until: Option<&str>,
) -> (&'static str, minijinja::Value) {
    let why_not = (!page.who.role.includes(role)).then(|| format!("That needs the role {}.", role.name()));
    ("action.html", context! { verb, why_not, form, until, href => page.address(&[]) })
}
