//! A view, or a failure, as a response.

use anyhow::Result;
use axum::body::Body;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use minijinja::{Value, context};
use tokio::io::AsyncReadExt;

use super::health::banner;
use super::page::{Page, View};
use crate::gate::{Gate, Refusal};
use crate::report::Period;
use crate::report::render::templates;
use crate::web::context::RequestContext;
use crate::web::problem::Problem;

const WEEKS_OFFERED: usize = 8;

const CHUNK_BYTES: usize = 1 << 16;

const TEMPLATES: [(&str, &str); 9] = [
    ("explore.html", include_str!("../templates/explore.html")),
    ("action.html", include_str!("../templates/action.html")),
    ("frame.html", include_str!("../templates/frame.html")),
    ("page.html", include_str!("../templates/page.html")),
    ("failure.html", include_str!("../templates/failure.html")),
    ("sign_in.html", include_str!("../templates/sign_in.html")),
    ("checklist.html", include_str!("../templates/checklist.html")),
    ("decision.html", include_str!("../templates/decision.html")),
    ("ask.html", include_str!("../templates/ask.html")),
];

/// Each tab's name, its path, and the other paths under it.
const TABS: [(&str, &str, &[&str]); 12] = [
    ("Overview", "/", &[]),
    ("Explore", "/explore", &["/explore/rows"]),
    ("Teams", "/teams", &[]),
    ("Runs", "/runs", &["/run"]),
    ("Fleet", "/fleet", &[]),
    ("Commitments", "/commitments", &[]),
    ("Advice", "/advice", &[]),
    ("Approvals", "/approvals", &["/approval", "/approvals/new"]),
    ("Alerts", "/alerts", &[]),
    ("Statement", "/statement", &[]),
    ("Ledger", "/ledger", &[]),
    ("Data health", "/health", &[]),
];

pub fn render(name: &str, values: Value) -> Result<Html<String>> {
    let mut templates = templates()?;
    // Only those that this page uses are compiled.
    templates.set_loader(|wanted| {
        Ok(TEMPLATES.iter().find(|(name, _)| *name == wanted).map(|(_, source)| (*source).to_owned()))
    });
    Ok(Html(templates.get_template(name)?.render(values)?))
}

fn download(name: &str, file: std::fs::File) -> Result<Response> {
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (header::CONTENT_LENGTH, file.metadata()?.len().to_string()),
    ];
    let chunks = futures::stream::try_unfold(tokio::fs::File::from_std(file), async |mut file| {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        file.read_buf(&mut chunk).await.map(|length| (length > 0).then_some((chunk, file)))
    });
    Ok((headers, Body::from_stream(chunks)).into_response())
}

pub fn respond(page: &Page<'_>, view: View) -> Result<Response> {
    if let Some(wanted) = page.query.get("download") {
        let file = view
            .document
            .sections
            .into_iter()
            .find(|section| section.id == wanted)
            .and_then(|section| section.download);
        let file = file.ok_or_else(|| Refusal::NotFound("this page has no such table".to_owned()))?;
        let period = if view.has_period { format!("-{}", page.scope.period) } else { String::new() };
        return download(&format!("gpuledger-{wanted}{period}.csv"), file);
    }
    let (path, period) = (page.context.parts.uri.path(), page.scope.period);
    // The statement opens on the last full month, and not on the one that the other pages show.
    let kept = |own: &str| if matches!(own, "/statement" | "/explore") { &[("period", "")][..] } else { &[] };
    let tabs =
        TABS.map(|(name, own, under)| (name, page.scope.link(own, kept(own)), path == own || under.contains(&path)));
    let is_in_form = |name: &str| {
        view.fields.contains(&name) || matches!(name, "period" | "team" | "page" | "table" | "sort" | "order" | "draft")
    };
    let narrowed = page.query.iter().filter(|(name, _)| !is_in_form(name) && view.has_team);
    let narrowed: Vec<_> = narrowed.map(|(name, value)| (name, value, page.address(&[(name, "")]))).collect();
    let (extra, values) = view.extra.unzip();
    let values = context! {
        tabs, narrowed, extra, values, path,
        document => view.document,
        banner => banner(page)?,
        has_links => true,
        download => page.address(&[]) + "&download=",
        person => page.who.is_granted.then_some(&page.who.person),
        can_sign_out => page.context.session().is_some(),
        form_token => page.context.form_token(page.who)?,
        periods => view.has_period.then(|| periods(page)),
        period => period.to_string(),
        earlier => page.address(&[("period", &period.previous().to_string()), ("day", "")]),
        later => page.address(&[("period", &period.next().to_string()), ("day", "")]),
        teams => view.has_team.then_some(&page.teams),
        team => page.scope.team,
        fields => view.fields,
        query => page.query,
    };
    Ok(render("page.html", values)?.into_response())
}

/// The months of the ledger and its last weeks, as (value, label), in two groups.
fn periods(page: &Page<'_>) -> [(&'static str, Vec<(String, String)>); 2] {
    let (billing, chosen) = (&page.scope.billing, page.scope.period);
    let newest = Period::week_of(billing.billed_until.map_or(page.gate.now, |until| until - 1));
    let weeks = std::iter::successors(Some(newest), |week| Some(week.previous())).take(WEEKS_OFFERED);
    let mut all: Vec<Period> = billing.months().into_iter().map(Period::Month).chain(weeks).collect();
    if !all.contains(&chosen) {
        all.push(chosen);
    }
    all.sort_by_key(|period| std::cmp::Reverse(period.start()));
    let of = |kind: &str| {
        all.iter()
            .filter(|period| period.kind() == kind)
            .map(|period| (period.to_string(), period.in_words()))
            .collect()
    };
    [("Months", of("month")), ("Weeks", of("week"))]
}

pub async fn or_failure(
    context: RequestContext,
    work: impl FnOnce(&RequestContext, &Gate<'_>) -> Result<Response> + Send + 'static,
) -> Response {
    let uri = context.parts.uri.clone();
    context.work_for_anyone(work).await.unwrap_or_else(|problem| failure(&uri, &problem))
}

/// `next` is where the person goes once they have signed in.
pub fn to_sign_in(next: &str) -> Response {
    let next: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
    Redirect::to(&format!("/sign-in?next={next}")).into_response()
}

pub fn failure(uri: &Uri, problem: &Problem) -> Response {
    if problem.status == StatusCode::UNAUTHORIZED {
        return to_sign_in(uri.path_and_query().map_or("/", |path| path.as_str()));
    }
    let values = context! { heading => problem.status.canonical_reason(), message => problem.as_sentence() };
    (problem.status, render("failure.html", values).map_err(Problem::from)).into_response()
}
