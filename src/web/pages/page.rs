//! What a page is asked for: its viewer, its period and team, its filters and its place in a long table.

use std::collections::BTreeMap;
use std::io::{BufWriter, Seek};

use anyhow::{Result, ensure};

use crate::config::Invalid;
use crate::engine::{Parameters, Reader, Selection, Sort};
use crate::gate::{Gate, Identity, Refusal};
use crate::models::built_in;
use crate::report::document::{Document, Section};
use crate::report::table::{Table, write_csv};
use crate::report::{BillingStatus, Period, Scope, Span, known_teams, links};
use crate::text::{nearest, quoted};
use crate::values::role::Role;
use crate::values::time::Time;
use crate::web::context::RequestContext;

const PAGE_ROWS: usize = 50;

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
        let mut query = pairs(context.parts.uri.query().unwrap_or_default().as_bytes());
        let reader = Reader::open(gate.lake, gate.state)?;
        let billing = BillingStatus::of(&reader)?;
        let day: Option<Time> = query.get("day").map(|day| day.parse()).transpose().map_err(Invalid)?;
        let latest = day.unwrap_or(billing.latest(gate.now)).month();
        // A statement is for a month that is over.
        let full = billing.months().into_iter().rfind(|month| month.end() <= gate.now);
        let usual = Period::Month(full.filter(|_| context.parts.uri.path() == "/statement").unwrap_or(latest));
        let period = query.get("period").map_or(Ok(usual), |text| text.parse()).map_err(Invalid)?;
        // Choosing another period ends the filter on a day of the last.
        if day.is_some_and(|day| period.at(day) != period) {
            query.remove("day");
        }

        let teams: Vec<String> = known_teams(gate.config, &reader)?.into_iter().filter(|team| who.sees(team)).collect();
        // The ledger's own spelling, where it has the team.
        let spelled = |name: &String| if teams.contains(name) { name.clone() } else { gate.config.team_named(name) };
        let chosen = query.get("team").map(spelled);
        if let Some(team) = &chosen {
            who.ensure_may(Role::View, team)?;
            let hint = nearest(team, teams.iter().map(String::as_str)).map(|meant| format!("; did you mean {meant}?"));
            let refusal = Refusal::NotFound(format!("there is no team {}{}", quoted(team), hint.unwrap_or_default()));
            ensure!(teams.contains(team) || who.teams.is_some(), refusal);
        }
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
            !matches!(name, "page" | "download" | "draft") && changes.iter().all(|(changed, _)| *changed != name)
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

    /// The days or months that the address gives in place of a period.
    pub fn span(&self) -> Result<Option<Span>> {
        let (from, to) = (self.query.get("from"), self.query.get("to"));
        let (first, last) = (Time::EARLIEST.date(), self.gate.now.max(Time::now()).date());
        from.or(to).map(|_| Span::parse(from.unwrap_or(&first), to.unwrap_or(&last))).transpose()
    }

    /// One of the report's tables, whole.
    pub fn report_table(&self, id: &'static str, title: &str) -> Result<Section> {
        self.listing(id, title, self.scope.reader(), self.scope.query_of(id)?, |table| {
            links::shown(&self.scope, id, table)
        })
    }

    /// As `listing`, for a compiled-in query. `filters` are its parameters besides the period's.
    pub fn section(
        &self,
        id: &'static str,
        title: &str,
        query: &str,
        filters: &[(&str, &str)],
        link: impl FnOnce(Table) -> Table,
    ) -> Result<Section> {
        self.listing(
            id,
            title,
            self.scope.reader(),
            (built_in(query)?.to_owned(), self.scope.parameters(filters)),
            link,
        )
    }

    /// One page of a query's rows in the order that the address asks for, or all of them for a download.
    pub fn listing(
        &self,
        id: &'static str,
        title: &str,
        reader: &Reader<'_>,
        (sql, parameters): (String, Parameters),
        link: impl FnOnce(Table) -> Table,
    ) -> Result<Section> {
        let asked = |name: &str| self.query.get(name).filter(|_| self.given("table") == id);
        let sort =
            asked("sort").map(|column| Sort { column: column.clone(), is_descending: self.given("order") == "desc" });
        if self.given("download") == id {
            // It goes through a file, so that it takes little memory and a failure is still a message.
            let mut file = tempfile::tempfile()?;
            write_csv(
                reader.select(&sql, parameters, &Selection { sort, ..Selection::default() })?,
                BufWriter::new(&mut file),
            )?;
            file.rewind()?;
            return Ok(Section { id, download: Some(file), ..Section::default() });
        }
        let number = asked("page")
            .map_or(Some(1), |text| text.parse::<usize>().ok().filter(|number| (1..1_000_000).contains(number)));
        let number = number.ok_or_else(|| Invalid("page must be a whole number from 1".to_owned()))?;
        let selection = Selection { skipped: (number - 1) * PAGE_ROWS, most: Some(PAGE_ROWS), sort };
        let rows = reader.answer(&sql, parameters, &selection)?.collect()?;
        let mut table = link(Table::of(rows.into(), PAGE_ROWS, &self.scope.billing.currency)?);
        ensure!(
            number == 1 || !table.rows.is_empty(),
            Refusal::NotFound(format!("this table ends before page {number}"))
        );
        self.add_sorting(id, &mut table);
        let order = ["sort", "order"].map(|name| (name, asked(name).map_or("", String::as_str)));
        let to = |number: usize| {
            self.address(&[("table", id), order[0], order[1], ("page", &number.to_string())]) + "#" + id
        };
        Ok(Section {
            previous: (number > 1).then(|| to(number - 1)),
            next: table.has_more.then(|| to(number + 1)),
            ..Section::of(id, title, table)
        })
    }

    /// Makes each heading a link that sorts by its column: numbers from the largest down, and a second time the other way.
    pub fn add_sorting(&self, id: &str, table: &mut Table) {
        for column in &mut table.columns {
            let is_sorted = self.given("table") == id && self.given("sort") == column.name;
            let is_descending = self.given("order") == "desc";
            column.order = is_sorted.then_some(if is_descending { "descending" } else { "ascending" });
            let order = if is_sorted && !is_descending || !is_sorted && column.is_number { "desc" } else { "asc" };
            column.href = Some(self.address(&[("table", id), ("sort", &column.name), ("order", order)]) + "#" + id);
        }
    }
}
