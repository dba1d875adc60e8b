use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, MapBuilder, RecordBatch, StringArray, StringBuilder, TimestampMillisecondArray,
};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;

use super::{DAY, HOUR, date, hour, iso, spelled};

pub const PAYER: &str = "111122223333";
pub const RESERVATION: &str = "arn:aws:ec2:us-east-1:111122223333:reserved-instances/ri-1";
pub const PLAN: &str = "arn:aws:savingsplans::111122223333:savingsplan/sp-1";
pub const CAPACITY: &str = "arn:aws:ec2:us-east-1:111122223333:capacity-reservation/cr-1";
const TAG: &str = "resourceTags/user:";

/// A bill line, by the legacy report's column names.
#[derive(Clone, Debug, Default)]
pub struct Line(pub BTreeMap<String, String>);

impl Line {
    /// A line that is not GPU time, in hour 0.
    pub fn new(line_type: &str, cost: impl ToString) -> Self {
        let line = Self::default().set("bill/PayerAccountId", PAYER).account(PAYER).set("lineItem/CurrencyCode", "USD");
        line.kind(line_type).service("AmazonEC2").set("lineItem/UnblendedCost", cost).amount(1).at(hour(0))
    }

    /// Hour 0 of an instance on demand. A g5.xlarge has one GPU, a g5.12xlarge four and a p5.48xlarge eight.
    pub fn instance(id: &str, instance_type: &str, cost: impl ToString) -> Self {
        let line = Self::new("Usage", cost).resource(id).usage_type(&format!("BoxUsage:{instance_type}"));
        line.set("product/instanceType", instance_type)
    }

    /// Hour 0 of an instance with one GPU.
    pub fn gpu(id: &str, cost: impl ToString) -> Self {
        Self::instance(id, "g5.xlarge", cost)
    }

    pub fn set(mut self, column: &str, value: impl ToString) -> Self {
        self.0.insert(column.to_owned(), value.to_string());
        self
    }

    pub fn without(mut self, column: &str) -> Self {
        self.0.remove(column);
        self
    }

    pub fn kind(self, line_type: &str) -> Self {
        self.set("lineItem/LineItemType", line_type)
    }

    pub fn account(self, id: &str) -> Self {
        self.set("lineItem/UsageAccountId", id)
    }

    pub fn service(self, code: &str) -> Self {
        self.set("lineItem/ProductCode", code)
    }

    pub fn resource(self, id: &str) -> Self {
        self.set("lineItem/ResourceId", id)
    }

    pub fn usage_type(self, name: &str) -> Self {
        self.set("lineItem/UsageType", name)
    }

    pub fn amount(self, usage: impl ToString) -> Self {
        self.set("lineItem/UsageAmount", usage)
    }

    pub fn tag(self, key: &str, value: &str) -> Self {
        self.set(&format!("{TAG}{key}"), value)
    }

    /// Moves the line to the hour that starts then, and to that month's bill.
    pub fn at(self, start: i64) -> Self {
        self.span(start, start + HOUR)
    }

    pub fn span(self, start: i64, end: i64) -> Self {
        let line = self.set("bill/BillingPeriodStartDate", spelled(start, "%Y-%m-01T00:00:00Z"));
        line.set("lineItem/UsageStartDate", iso(start)).set("lineItem/UsageEndDate", iso(end))
    }

    pub fn all_february(self) -> Self {
        self.span(date("2026-02-01"), date("2026-02-01") + 28 * DAY)
    }

    /// The line once for each of these hours.
    pub fn hours(self, hours: std::ops::Range<i32>) -> Vec<Self> {
        hours.map(|number| self.clone().at(hour(number))).collect()
    }

    fn get(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    fn tags(&self) -> impl Iterator<Item = (String, &String)> {
        self.0.iter().filter_map(|(column, value)| Some((snake(&format!("user:{}", column.strip_prefix(TAG)?)), value)))
    }
}

/// AWS's spelling of a column in Parquet and CUR 2.0.
pub fn snake(column: &str) -> String {
    let spaced: String =
        column.chars().map(|letter| if letter.is_uppercase() { format!(" {letter}") } else { letter.into() }).collect();
    let words = spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

fn columns(lines: &[Line]) -> BTreeSet<&str> {
    lines.iter().flat_map(|line| line.0.keys()).map(String::as_str).collect()
}

pub fn legacy_csv(lines: &[Line]) -> String {
    let columns = columns(lines);
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(&columns).unwrap();
    for line in lines {
        writer.write_record(columns.iter().map(|column| line.get(column))).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

pub fn cur2_csv(lines: &[Line]) -> String {
    let respelled = |line: &Line| {
        let cells = line.0.iter().filter(|(column, _)| !column.starts_with(TAG));
        let cells = cells.map(|(column, value)| (snake(column), value.replace(":00Z", ":00.000Z")));
        Line(cells.collect())
            .set("resource_tags", serde_json::to_string(&line.tags().collect::<BTreeMap<_, _>>()).unwrap())
    };
    legacy_csv(&lines.iter().map(respelled).collect::<Vec<_>>())
}

/// Tags are columns, and blank text is empty.
pub fn legacy_parquet(lines: &[Line]) -> Vec<u8> {
    parquet(columns(lines).into_iter().map(|column| (snake(column), array(lines, column, Some("")))).collect())
}

/// Tags are a map, and blank text is NULL.
pub fn cur2_parquet(lines: &[Line]) -> Vec<u8> {
    let mut tags = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for line in lines {
        for (key, value) in line.tags() {
            tags.keys().append_value(key);
            tags.values().append_value(value);
        }
        tags.append(true).unwrap();
    }
    let plain = columns(lines).into_iter().filter(|column| !column.starts_with(TAG));
    let plain = plain.map(|column| (snake(column), array(lines, column, None)));
    parquet(plain.chain([("resource_tags".to_owned(), Arc::new(tags.finish()) as ArrayRef)]).collect())
}

fn array(lines: &[Line], column: &str, blank: Option<&str>) -> ArrayRef {
    let cells = lines.iter().map(|line| line.0.get(column).map(String::as_str));
    if column.ends_with("StartDate") || column.ends_with("EndDate") {
        let milliseconds = |text| chrono::DateTime::parse_from_rfc3339(text).unwrap().timestamp_millis();
        Arc::new(cells.map(|cell| cell.map(milliseconds)).collect::<TimestampMillisecondArray>())
    } else if !column.starts_with(TAG)
        && ["Cost", "Fee", "Amount", "Commitment"].iter().any(|word| column.contains(word))
    {
        Arc::new(cells.map(|cell| cell.map(|text| text.parse::<f64>().unwrap())).collect::<Float64Array>())
    } else {
        Arc::new(cells.map(|cell| cell.or(blank)).collect::<StringArray>())
    }
}

fn parquet(columns: Vec<(String, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn zipped(name: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(content.as_ref()).unwrap();
    archive.finish().unwrap().into_inner()
}

/// The lines of a month that has been invoiced.
pub fn closed(lines: &[Line]) -> Vec<Line> {
    lines.iter().map(|line| line.clone().set("bill/InvoiceId", "2000001")).collect()
}

pub fn reserved(line: Line, effective_cost: f64) -> Line {
    let line = line.kind("DiscountedUsage").set("lineItem/UnblendedCost", 0);
    line.set("reservation/ReservationARN", RESERVATION).set("reservation/EffectiveCost", effective_cost)
}

/// February's 672 hours of a reserved g5.xlarge at $1 an hour.
pub fn reservation_fee(unused_hours: u32) -> Line {
    let line = Line::new("RIFee", 672).usage_type("HeavyUsage:g5.xlarge").amount(672);
    let line = line.span(date("2026-02-01"), date("2026-03-01") - 1).set("reservation/ReservationARN", RESERVATION);
    line.set("reservation/UnusedQuantity", unused_hours).set("reservation/UnusedRecurringFee", unused_hours)
}

/// The covered usage and its negation, which repeats the usage amount.
pub fn covered(line: Line, effective_cost: f64) -> [Line; 2] {
    let line = line.set("savingsPlan/SavingsPlanARN", PLAN);
    let cost = format!("-{}", line.get("lineItem/UnblendedCost"));
    let negation = line.clone().kind("SavingsPlanNegation").set("lineItem/UnblendedCost", cost);
    let negation = Line(negation.0.into_iter().filter(|(column, _)| !column.starts_with(TAG)).collect());
    let usage = line.kind("SavingsPlanCoveredUsage").set("savingsPlan/SavingsPlanEffectiveCost", effective_cost);
    [usage, negation.without("lineItem/ResourceId")]
}

pub fn plan_fee(committed: f64, used: f64) -> Line {
    let line = Line::new("SavingsPlanRecurringFee", committed).service("ComputeSavingsPlans");
    let line = line.set("savingsPlan/SavingsPlanARN", PLAN).set("savingsPlan/TotalCommitmentToDate", committed);
    line.set("savingsPlan/UsedCommitment", used).set("savingsPlan/RecurringCommitmentForBillingPeriod", committed)
}

/// An hour of one GPU that is tagged with a team and a run.
pub fn spend(team: &str, run: &str, cost: f64) -> Line {
    Line::gpu(&format!("i-{run}"), cost).tag("Team", team).tag("RunId", run)
}
