//! What a page is asked for: its viewer, its period and team, its filters and its place in a long table.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::config::Invalid;
use crate::engine::Reader;
use crate::gate::{Gate, Identity};
use crate::report::document::{Document, Section};
use crate::report::table::Table;
use crate::report::{BillingStatus, Period, Scope, known_teams};
use crate::text::counted;
use crate::values::role::Role;
use crate::web::context::RequestContext;

const PAGE_ROWS: usize = 50;
/// A download is put together in memory.
const DOWNLOAD_ROWS: usize = 100_000;

pub struct Page<'a> {
    pub context: &'a RequestContext,
    pub gate: &'a Gate<'a>,
    pub who: &'a Identity,
    pub scope: Scope<'a>,
    /// Those that the viewer may choose from.
    pub teams: Vec<String>,
    pub query: BTreeMap<String, String>,
}

/// A page's document, and what the layout adds to it.
pub struct View {
    pub document: Document,
    pub has_period: bool,
    pub has_team: bool,
    /// The template of what stands above the sections, with its values.
    pub extra: Option<(&'static str, minijinja::Value)>,
    /// The query string's names that have a field in the filter form.
    pub fields: &'static [&'static str],
}

impl View {
    pub fn of(document: Document) -> Self {
        Self { document, has_period: true, has_team: true, extra: None, fields: &[] }
    }

    pub fn of_all_time(document: Document) -> Self {
        Self { has_period: false, ..Self::of(document) }
    }

    pub fn unfiltered(document: Document) -> Self {
        Self { has_team: false, ..Self::of_all_time(document) }
    }
}

pub fn pairs(encoded: &[u8]) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(encoded).into_owned().filter(|(_, value)| !value.trim().is_empty()).collect()
}

impl<'a> Page<'a> {
    pub fn open(context: &'a RequestContext, gate: &'a Gate<'a>, who: &'a Identity) -> Result<Self> {
        who.ensure_role(Role::View)?;
        let query = pairs(context.parts.uri.query().unwrap_or_default().as_bytes());
        let reader = Reader::open(gate.lake, gate.state)?;
        let billing = BillingStatus::of(&reader)?;
        let latest = billing.billed_until.map_or(gate.now, |until| gate.now.min(until - 1));
        let period =
            query.get("period").map_or(Ok(Period::Month(latest.month())), |text| text.parse()).map_err(Invalid)?;

        let teams: Vec<String> = known_teams(gate.config, &reader)?.into_iter().filter(|team| who.sees(team)).collect();
        // The ledger's own spelling, where it has the team.
        let spelled = |name: &String| if teams.contains(name) { name.clone() } else { gate.config.team_named(name) };
        let chosen = query.get("team").map(spelled);
        chosen.iter().try_for_each(|team| who.ensure_may(Role::View, team))?;
        let shown = chosen
            .map(|team| gate.config.with_descendants(&team))
            .or_else(|| Some(who.teams.as_ref()?.iter().map(spelled).collect()));
        Ok(Self { context, gate, who, scope: Scope::new(gate.config, &reader, billing, period, shown)?, teams, query })
    }

    /// Empty if it is not given.
    pub fn given(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// This page's address with these changes. An empty value removes its name.
    pub fn address(&self, changes: &[(&str, &str)]) -> String {
        let is_kept = |name: &str| {
            !matches!(name, "page" | "table" | "download") && changes.iter().all(|(changed, _)| *changed != name)
        };
        let kept =
            self.query.iter().map(|(name, value)| (name.as_str(), value.as_str())).filter(|(name, _)| is_kept(name));
        let pairs = kept.chain(changes.iter().copied().filter(|(_, value)| !value.is_empty()));
        format!(
            "{}?{}",
            self.context.parts.uri.path(),
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        )
    }

    /// A document about the period, which says so if its billing data is incomplete.
    pub fn dated(&self, title: &str, sections: Vec<Section>) -> Document {
        Document {
            notices: self.scope.notices(),
            ..Document::of(title, format!("{}, in UTC", self.scope.period.in_words()), sections)
        }
    }

    /// One page of a query's rows, or all of them for a download. `filters` are names in the query string.
    pub fn section(
        &self,
        id: &'static str,
        title: &str,
        query: &str,
        filters: &[&str],
        link: impl FnOnce(Table) -> Table,
    ) -> Result<Section> {
        let filters: Vec<(&str, &str)> = filters.iter().map(|name| (*name, self.given(name))).collect();
        self.paged(id, title, |skipped, most| self.scope.table(query, &filters, skipped, most).map(link))
    }

    /// `fetch` is given how many rows to skip, and the most to return.
    pub fn paged(
        &self,
        id: &'static str,
        title: &str,
        fetch: impl FnOnce(usize, usize) -> Result<Table>,
    ) -> Result<Section> {
        if self.given("download") == id {
            let table = fetch(0, DOWNLOAD_ROWS)?;
            let most = counted(DOWNLOAD_ROWS, "row");
            ensure!(
                !table.has_more,
                Invalid(format!("a download holds at most {most}; narrow it, or use `gpuledger export`"))
            );
            return Ok(Section::of(id, title, table));
        }
        let asked = self.query.get("page").filter(|_| self.given("table") == id);
        let number =
            asked.map_or(Some(1), |text| text.parse::<usize>().ok().filter(|number| (1..1_000_000).contains(number)));
        let number = number.ok_or_else(|| Invalid("page must be a whole number from 1".to_owned()))?;
        let table = fetch((number - 1) * PAGE_ROWS, PAGE_ROWS)?;
        let to = |number: usize| self.address(&[("table", id), ("page", &number.to_string())]) + "#" + id;
        Ok(Section {
            previous: (number > 1).then(|| to(number - 1)),
            next: table.has_more.then(|| to(number + 1)),
            ..Section::of(id, title, table)
        })
    }
}
