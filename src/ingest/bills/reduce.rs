//! A file's rows into the lake, one part for each payer and month. Lines that cannot be GPU time are summed by day.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};

use super::cells::{Parser, Row};
use super::columns::{Amount, Layout, Moment, Word};
use super::subject::Subject;
use crate::catalog::Catalog;
use crate::ingest::store::Object;
use crate::lake::datasets::{BILL_LINES, BILL_TAGS};
use crate::lake::{Cell, Lake, RowWriter};
use crate::money::Money;
use crate::row;
use crate::state::{BillPart, BillTotals};
use crate::tags::TagSet;
use crate::time::{DAY, HOUR, Month, Time};

/// At this many subjects or sums, they are written out and memory starts afresh. The SQL adds partial sums together.
const HELD_IN_MEMORY: usize = 100_000;
/// Each has open files.
const MOST_PARTS: usize = 200;

/// A payer and a month.
pub type BillKey = (String, Month);

#[derive(Clone)]
struct Line {
    count: i64,
    start: Time,
    end: Time,
    commitment: (Option<Time>, Option<Time>),
    amounts: [Option<Money>; Amount::ALL.len()],
}

impl Line {
    fn amount(&self, amount: Amount) -> Option<Money> {
        self.amounts[amount as usize]
    }

    /// Which amounts are filled. Lines are summed only with their like, since SQL takes a net figure where it is filled.
    fn filled(&self) -> u32 {
        self.amounts.iter().fold(0, |bits, amount| bits << 1 | u32::from(amount.is_some()))
    }
}

struct Part {
    key: BillKey,
    period: String,
    lines: RowWriter,
    tags: RowWriter,
    tags_written: HashSet<Option<i64>>,
    totals: BillTotals,
}

struct Known {
    subject: Subject,
    tags: TagSet,
    is_focus: bool,
    /// The month and part of its latest line.
    latest: Option<(Time, usize)>,
}

pub struct Reducer<'a> {
    lake: &'a Lake,
    catalog: &'a Catalog,
    /// Stands in for a payer that the file does not name.
    source_name: &'a str,
    identity: Vec<u8>,
    subject_numbers: HashMap<Vec<u8>, usize>,
    subjects: Vec<Known>,
    /// By subject, part, day and filled amounts.
    sums: HashMap<(usize, usize, Time, u32), Line>,
    parts: Vec<Part>,
}

impl<'a> Reducer<'a> {
    pub fn new(lake: &'a Lake, catalog: &'a Catalog, source_name: &'a str) -> Self {
        let (subject_numbers, sums) = Default::default();
        Self {
            lake,
            catalog,
            source_name,
            identity: Vec::new(),
            subject_numbers,
            subjects: Vec::new(),
            sums,
            parts: Vec::new(),
        }
    }

    pub fn add(&mut self, row: &impl Row, layout: &Layout, parser: &mut Parser) -> Result<()> {
        let number = self.subject_of(row, layout)?;
        let (period, line) = read_line(row, layout, parser)?;
        let part = self.part_of(number, period, layout)?;
        let Known { subject, is_focus, .. } = &self.subjects[number];
        let has_cost = Amount::ALL[1..].iter().any(|amount| *amount != Amount::List && line.amount(*amount).is_some());
        ensure!(has_cost || subject.is_split, "its cost is empty; correct it, or fetch the file again");
        count(&mut self.parts[part].totals, subject, &line);

        if subject.can_be_summed && line.end <= line.start.floor(DAY) + DAY {
            let add = |sum: &mut Line| {
                (sum.count, sum.start, sum.end) = (sum.count + 1, sum.start.min(line.start), sum.end.max(line.end));
                for (sum, amount) in sum.amounts.iter_mut().zip(&line.amounts) {
                    *sum = sum.zip(*amount).map(|(sum, amount)| sum + amount);
                }
            };
            self.sums
                .entry((number, part, line.start.floor(DAY), line.filled()))
                .and_modify(add)
                .or_insert_with(|| line.clone());
        } else {
            write_line(&mut self.parts[part], subject, *is_focus, &line)?;
        }
        if self.sums.len().max(self.subjects.len()) >= HELD_IN_MEMORY {
            self.flush()?;
        }
        Ok(())
    }

    /// Writes the sums out. Also needed between two texts of an archive, whose columns may differ.
    pub fn flush(&mut self) -> Result<()> {
        let mut sums: Vec<_> = self.sums.iter().collect();
        sums.sort_unstable_by_key(|(key, _)| **key);
        for (&(number, part, ..), line) in sums {
            write_line(&mut self.parts[part], &self.subjects[number].subject, self.subjects[number].is_focus, line)?;
        }
        self.sums.clear();
        self.subjects.clear();
        self.subject_numbers.clear();
        Ok(())
    }

    /// Whether a line has an accelerator type that neither the catalog nor the columns read so far describe.
    pub fn met_unknown_type(&self) -> bool {
        let is_unknown =
            |subject: &Subject| subject.is_accelerator && !self.catalog.knows(subject.word(Word::InstanceType));
        self.subjects.last().is_some_and(|known| is_unknown(&known.subject) && known.subject.stated_gpus.is_none())
    }

    pub fn keys(&self) -> BTreeSet<BillKey> {
        self.parts.iter().map(|part| part.key.clone()).collect()
    }

    /// Forgets every row, so that the file can be read again.
    pub fn reset(&mut self) {
        *self = Self::new(self.lake, self.catalog, self.source_name);
    }

    pub fn finish(mut self, object: &Object, version: &str) -> Result<BTreeMap<BillKey, BillPart>> {
        self.flush()?;
        let parts_in_object = self.parts.len();
        let stored = |part: Part| {
            let (lines, tags) = (part.lines.finish(&object.name)?, part.tags.finish(&object.name)?);
            let (object, version) = (object.name.clone(), version.to_owned());
            Ok((part.key, BillPart { object, version, parts_in_object, lines, tags, totals: part.totals }))
        };
        self.parts.into_iter().map(stored).collect()
    }

    fn subject_of(&mut self, row: &impl Row, layout: &Layout) -> Result<usize> {
        self.identity.clear();
        let columns = layout.words.iter().map(|(_, column)| column).chain(layout.tags.iter().map(|(_, column)| column));
        for &column in columns.chain(layout.product.as_ref().filter(|_| !layout.has(Word::Region))) {
            row.identify(column, &mut self.identity);
            self.identity.push(0);
        }
        if let Some(&number) = self.subject_numbers.get(&self.identity) {
            return Ok(number);
        }
        let (subject, tags) = Subject::new(row, layout, self.catalog)?;
        self.subject_numbers.insert(self.identity.clone(), self.subjects.len());
        self.subjects.push(Known { subject, tags, is_focus: layout.is_focus, latest: None });
        Ok(self.subjects.len() - 1)
    }

    fn part_of(&mut self, number: usize, period: Time, layout: &Layout) -> Result<usize> {
        let Known { subject, tags, latest, .. } = &mut self.subjects[number];
        if let Some((_, part)) = latest.filter(|(latest, _)| *latest == period) {
            return Ok(part);
        }
        let payer = subject.word(Word::Payer);
        let key = (if payer.is_empty() { self.source_name } else { payer }.to_owned(), period.month());
        let at = self.parts.iter().position(|part| part.key == key).unwrap_or(self.parts.len());
        if at == self.parts.len() {
            ensure!(at < MOST_PARTS, "it holds more than {MOST_PARTS} payers and months; split it by month");
            let (lines, tags) = (RowWriter::new(self.lake, &BILL_LINES)?, RowWriter::new(self.lake, &BILL_TAGS)?);
            let period = key.1.to_string();
            let totals = BillTotals { format: layout.format().to_owned(), ..BillTotals::default() };
            self.parts.push(Part { key, period, lines, tags, tags_written: HashSet::default(), totals });
        }
        let part = &mut self.parts[at];
        if part.tags_written.insert(subject.tag_set_id) {
            part.tags.push_tags(tags)?;
        }
        part.totals
            .currencies
            .extend(Some(subject.word(Word::Currency).to_owned()).filter(|currency| !currency.is_empty()));
        part.totals.names_payer |= !payer.is_empty();
        part.totals.has_invoice |= subject.is_usage && !subject.word(Word::InvoiceId).is_empty();
        part.totals.has_resource_ids |= subject.is_usage && !subject.word(Word::ResourceId).is_empty();
        part.totals.has_reserved_capacity |= subject.is_reserved_capacity;
        *latest = Some((period, at));
        Ok(at)
    }
}

/// The line, and a moment in its billing period.
fn read_line(row: &impl Row, layout: &Layout, parser: &mut Parser) -> Result<(Time, Line)> {
    let mut moments = [None; Moment::ALL.len()];
    for &(moment, column) in &layout.moments {
        if moments[moment as usize].is_none() {
            moments[moment as usize] = row.time(column, parser).with_context(|| layout.names[column].clone())?;
        }
    }
    let mut amounts = [None; Amount::ALL.len()];
    for &(amount, column) in &layout.amounts {
        if amounts[amount as usize].is_none() {
            amounts[amount as usize] = row.amount(column, parser).with_context(|| layout.names[column].clone())?;
        }
    }
    let [period, start, end, commitment_start, commitment_end] = moments;
    // A period that starts at midnight east of Greenwich starts on the last day of the month before in UTC.
    let period =
        period.map(|time| time + DAY / 2 + 2 * HOUR).or(start.map(|time| time.floor(DAY))).context("it has no date")?;
    let (start, end) = match start {
        Some(start) => (start, end.unwrap_or(start + HOUR)),
        None => (period.month().start(), period.month().end()),
    };
    ensure!(start <= end, "its usage ends at {end}, before it starts at {start}");
    Ok((period, Line { count: 1, start, end, commitment: (commitment_start, commitment_end), amounts }))
}

fn count(totals: &mut BillTotals, subject: &Subject, line: &Line) {
    totals.rows += 1;
    if subject.is_split {
        return;
    }
    let billed = line.amount(Amount::NetUnblended).or(line.amount(Amount::Unblended)).unwrap_or_default();
    *(if subject.is_discount { &mut totals.discount_rows } else { &mut totals.charges }) += billed;
    let has = |amounts: &[Amount]| amounts.iter().any(|amount| line.amount(*amount).is_some());
    totals.has_net |= has(&[Amount::NetUnblended]);
    totals.has_reservation_costs |= has(&[
        Amount::ReservationEffective,
        Amount::ReservationNetEffective,
        Amount::UnusedRecurring,
        Amount::UnusedUpfront,
    ]);
    totals.has_plan_costs |= has(&[Amount::PlanEffective, Amount::PlanNetEffective, Amount::PlanTotalCommitment]);
    // Some vendors list a commitment's unused hours ahead of time.
    if subject.is_usage && line.end - line.start <= DAY && subject.word(Word::FocusCommitmentStatus) != "Unused" {
        totals.last_usage_at = totals.last_usage_at.max(Some(line.end));
    }
}

fn write_line(part: &mut Part, subject: &Subject, is_focus: bool, line: &Line) -> Result<()> {
    let mut cells: Vec<Cell<'_>> = Vec::with_capacity(64);
    cells.extend(row![&part.key.0, &part.period, is_focus, line.count, subject.tag_set_id]);
    cells.extend(row![line.start, line.end, line.commitment.0, line.commitment.1]);
    cells.extend(row![subject.word(Word::InstanceType), subject.is_accelerator, subject.stated_gpus]);
    cells.extend(Word::ALL[Word::Region as usize..].iter().map(|word| Cell::from(subject.word(*word))));
    cells.extend(line.amounts.map(Cell::from));
    part.lines.push(&cells)
}
