//! A report or a page, independent of how it is rendered.

use serde::Serialize;

use super::table::Table;
use crate::text::quantity;

/// A state that GPU spend can be in. Each has one colour everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct GpuState {
    /// The name of its column in queries, and its value in the ledger page's filter.
    pub name: &'static str,
    pub label: &'static str,
    pub colour: &'static str,
}

/// Blue against orange and red stays apart for the colour-blind.
pub const GPU_STATES: [GpuState; 5] = [
    GpuState { name: "busy", label: "Busy", colour: "#3274d9" },
    GpuState { name: "idle_in_a_job", label: "Idle in a job", colour: "#f2a23a" },
    GpuState { name: "held_by_nobody", label: "Held by nobody", colour: "#d9493a" },
    GpuState { name: "unmeasured", label: "Unmeasured", colour: "#a0a8b4" },
    GpuState { name: "unused_commitment", label: "Unused commitment", colour: "#9a6fd6" },
];

/// What one colour stands for in a chart.
#[derive(Clone, Default, Serialize)]
pub struct Series {
    pub label: String,
    pub colour: &'static str,
}

impl From<GpuState> for Series {
    fn from(state: GpuState) -> Self {
        Self { label: state.label.to_owned(), colour: state.colour }
    }
}

#[derive(Default, Serialize)]
pub struct Document {
    pub title: String,
    pub subtitle: String,
    /// The budgets that have been passed. They come first.
    pub overspends: Vec<String>,
    /// What the reader must know before trusting the figures.
    pub notices: Vec<String>,
    pub figures: Vec<Figure>,
    /// The recommended action.
    pub action: Option<Figure>,
    pub sections: Vec<Section>,
}

#[derive(Clone, Default, Serialize)]
pub struct Figure {
    pub label: String,
    pub value: String,
    pub note: String,
    pub href: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Section {
    /// Names it in an address and in JSON.
    pub id: &'static str,
    pub title: String,
    pub note: String,
    /// What to say if its table has no rows. Without it, such a section is left out.
    pub if_empty: String,
    /// It can stand beside another.
    pub is_narrow: bool,
    pub table: Option<Table>,
    /// All of its rows as CSV, if that is what was asked for.
    #[serde(skip)]
    pub download: Option<std::fs::File>,
    pub split: Vec<Part>,
    pub chart: Option<Chart>,
    /// A last column of its table.
    pub heat: Option<HeatMap>,
    pub facts: Vec<Figure>,
    /// The page that has all of its rows.
    pub more: Option<String>,
    pub previous: Option<String>,
    pub next: Option<String>,
}

/// A piece of a bar. Positions are percentages of the bar's full length.
#[derive(Clone, Default, Serialize)]
pub struct Part {
    #[serde(flatten)]
    pub series: Series,
    pub start: f64,
    pub size: f64,
    /// It is only mostly in this state.
    pub is_pale: bool,
    pub value: String,
    pub share: String,
    pub href: Option<String>,
}

#[derive(Serialize)]
pub struct Chart {
    /// What the heights are.
    pub axis: String,
    /// Each mark on that axis, with its percentage.
    pub ticks: Vec<(String, f64)>,
    pub bars: Vec<Bar>,
    pub legend: Vec<Series>,
}

#[derive(Serialize)]
pub struct Bar {
    pub label: String,
    pub value: String,
    /// The bill covers only part of it, so its height would mislead.
    pub is_incomplete: bool,
    pub parts: Vec<Part>,
    pub href: Option<String>,
}

/// Machines by hours.
#[derive(Serialize)]
pub struct HeatMap {
    /// Each day's label, with its percentage.
    pub days: Vec<(String, f64)>,
    pub rows: Vec<Vec<Part>>,
    pub legend: Vec<Series>,
}

impl Document {
    /// Leaves out the empty sections.
    pub fn of(title: &str, subtitle: String, mut sections: Vec<Section>) -> Self {
        sections.retain(Section::has_content);
        Self { title: title.to_owned(), subtitle, sections, ..Self::default() }
    }
}

impl Section {
    pub fn of(id: &'static str, title: &str, table: Table) -> Self {
        Self { id, title: title.to_owned(), table: Some(table), ..Self::default() }
    }

    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn when_empty(self, if_empty: impl Into<String>) -> Self {
        Self { if_empty: if_empty.into(), ..self }
    }

    pub fn narrow(self) -> Self {
        Self { is_narrow: true, ..self }
    }

    pub fn has_content(&self) -> bool {
        !self.if_empty.is_empty() || self.table.as_ref().is_none_or(|table| !table.rows.is_empty())
    }
}

impl Figure {
    pub fn new(label: &str, value: impl Into<String>, note: impl Into<String>, href: Option<String>) -> Self {
        Self { label: label.to_owned(), value: value.into(), note: note.into(), href }
    }

    /// A figure for each cell of the table's first row that is not NULL, labelled with its heading.
    pub fn from_first_row(table: &Table) -> Vec<Self> {
        let Some((cells, values)) = table.rows.first().zip(table.values.first()) else { return Vec::new() };
        let known = table.columns.iter().zip(cells).filter(|(column, _)| !values[&column.name].is_null());
        known.map(|(column, cell)| Self::new(&column.heading, &cell.text, "", cell.href.clone())).collect()
    }
}

/// An amount for each series, laid end to end in a bar whose full length is `whole`. A credit has no length.
pub fn stacked(series: &[Series], amounts: &[f64], whole: f64) -> Vec<Part> {
    let mut end = 0.0;
    let part = |(series, amount): (&Series, &f64)| {
        let size = if whole > 0.0 { (amount.max(0.0) / whole * 1e4).round() / 100.0 } else { 0.0 };
        end += size;
        Part { series: series.clone(), start: ((end - size) * 100.0).round() / 100.0, size, ..Part::default() }
    };
    series.iter().zip(amounts).map(part).collect()
}

/// A round top for an axis that must reach `highest`, and its marks.
pub fn axis(highest: f64) -> (f64, Vec<(String, f64)>) {
    let rough = highest.max(0.04) / 4.0;
    let decade = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 2.5, 5.0]
        .into_iter()
        .map(|factor| factor * decade)
        .find(|step| *step >= rough)
        .unwrap_or(10.0 * decade);
    let steps = (highest / step).ceil().max(1.0);
    let marks = (0..=4).map(f64::from).take_while(|mark| *mark <= steps);
    (steps * step, marks.map(|mark| (quantity(mark * step), mark / steps * 100.0)).collect())
}
