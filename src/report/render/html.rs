//! Documents through templates, in which every value is escaped.

use anyhow::Result;
use minijinja::{Environment, context};

use crate::report::document::Document;
use crate::text::shortened;

pub const STYLE: &str = include_str!("../templates/style.css");

/// Names end in `.html`, which turns escaping on.
pub fn templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.add_filter("short", |text: &str, most: usize| shortened(text, most));
    templates.add_template("document.html", include_str!("../templates/document.html"))?;
    Ok(templates)
}

/// One file that needs no other. Its links lead to the dashboard at `server`, if there is one.
pub fn as_html(documents: &[Document], server: Option<&str>) -> Result<String> {
    let context = context! { documents, base => server, has_links => server.is_some(), style => STYLE };
    Ok(templates()?.render_named_str("report.html", include_str!("../templates/report.html"), context)?)
}

/// Only tables and inline styles, which is all that Gmail and Outlook agree on.
pub fn as_mail(document: &Document, link: Option<&str>) -> Result<String> {
    let problems =
        document.sections.iter().find(|section| section.id == "problems").and_then(|section| section.table.as_ref());
    Ok(templates()?.render_named_str(
        "mail.html",
        include_str!("../templates/mail.html"),
        context! { document, link, problems => problems.map(super::plain::items) },
    )?)
}
