//! The ledger as FOCUS 1.2, in Parquet.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use serde::Deserialize;

use crate::engine::{Parameters, Reader, Table};
use crate::lake::Rows;
use crate::models::built_in;
use crate::row;
use crate::values::time::Month;

const GROUP_ROWS: usize = 128 << 10;

/// Of one month, or of all. Returns the number of rows.
pub fn write_focus(reader: &Reader<'_>, month: Option<Month>, out: impl Write + Send) -> Result<usize> {
    let month = month.map(|month| month.to_string()).unwrap_or_default();
    let parameters: Parameters = vec![("month".to_owned(), month.into())];
    reader.set("exported_tags", tags_as_json(reader, parameters.clone())?)?;
    let answer = reader.query(built_in("report/focus")?, parameters)?;
    let properties =
        WriterProperties::builder().set_compression(Compression::SNAPPY).set_max_row_group_row_count(Some(GROUP_ROWS));
    let (mut writer, mut rows) = (ArrowWriter::try_new(out, answer.schema(), Some(properties.build()))?, 0);
    for batch in answer {
        let batch = batch?;
        rows += batch.num_rows();
        writer.write(&batch)?;
    }
    writer.close()?;
    Ok(rows)
}

/// FOCUS has all of a row's tags in one JSON object.
fn tags_as_json(reader: &Reader<'_>, parameters: Parameters) -> Result<Table> {
    #[derive(Deserialize)]
    struct Pair {
        billing_period: String,
        tag_set_id: i64,
        label_set_id: i64,
        key: String,
        value: String,
    }
    let mut objects = BTreeMap::<_, BTreeMap<String, String>>::new();
    reader.query(built_in("report/focus_tags")?, parameters)?.for_each_row(|tag: Pair| {
        objects.entry((tag.billing_period, tag.tag_set_id, tag.label_set_id)).or_default().insert(tag.key, tag.value);
    })?;
    let mut rows = Rows::of("billing_period text, tag_set_id int, label_set_id int, tags text")?;
    for ((month, tags, labels), object) in &objects {
        rows.push(row![month, *tags, *labels, &serde_json::to_string(object)?])?;
    }
    Ok(rows.finish()?.into())
}
