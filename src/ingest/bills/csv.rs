//! Bills as CSV.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use csv::ByteRecord;

use super::cells::{Parser, Row};
use super::columns::{Layout, look_like_a_bill};
use super::reduce::Reducer;
use crate::dates::DateStyle;
use crate::ingest::numbers::Amounts;
use crate::ingest::stream::Text;
use crate::ingest::table::{Header, Records, cleaned, repeats};
use crate::text::counted;

/// The rows that a sheet holds in Excel and LibreOffice, and in the old .xls format.
const SPREADSHEET_ROWS: [u64; 2] = [1_048_576, 65_536];

impl Row for ByteRecord {
    fn identify(&self, column: usize, identity: &mut Vec<u8>) {
        identity.extend_from_slice(&self[column]);
    }

    fn text(&self, column: usize) -> Cow<'_, str> {
        cleaned(&self[column])
    }

    fn map(&self, column: usize) -> Result<Vec<(String, String)>> {
        super::cells::json_map(crate::text::from_bytes(&self[column]).trim())
    }
}

/// Returns false if the text has no billing columns.
pub fn read(text: Text<'_>, dates: DateStyle, reducer: &mut Reducer<'_>) -> Result<bool> {
    let Some(header) = Header::find(&text, look_like_a_bill) else { return Ok(false) };
    let layout = Layout::new(&header.names, &header.keys)?;
    let mut parser = Parser { amounts: Amounts::default(), dates: dates.informed_by(&text.sample()) };
    // A spreadsheet may add empty columns to the header, or to the rows.
    let width = header.keys.iter().rposition(|key| !key.is_empty()).map_or(0, |last| last + 1);
    let mut records = Records::new(text, &header);
    let mut record = ByteRecord::new();
    let mut rows = 0;
    while let Some(line) = records.next(&mut record)? {
        ensure!(
            record.len() >= width && record.iter().skip(header.keys.len()).all(<[u8]>::is_empty),
            "line {line} has {} where the header has {width}; the file is cut short or damaged, so fetch it again",
            counted(record.len(), "field")
        );
        if !repeats(&header, &record) {
            reducer.add(&record, &layout, &mut parser).with_context(|| format!("line {line}"))?;
            rows += 1;
        }
    }
    ensure!(
        !SPREADSHEET_ROWS.contains(&(rows + 1)),
        "it has exactly {} with its header, the row limit of a spreadsheet, so it was probably cut off there; use the original export",
        counted(rows + 1, "row")
    );
    parser.amounts.confirm()?;
    reducer.flush()?;
    Ok(true)
}
