//! Bills as Parquet. Only the columns that are needed are fetched, one row group at a time.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, Bytes};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, StringArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use datafusion::parquet::file::reader::{ChunkReader, Length};

use super::cells::{Parser, Row, json_map, not_an_amount};
use super::columns::{Layout, Word, look_like_a_bill};
use super::reduce::Reducer;
use crate::dates::DateStyle;
use crate::ingest::numbers::Amounts;
use crate::ingest::store::{Object, Store};
use crate::money::Money;
use crate::text::column_key;
use crate::time::Time;

const BATCH_ROWS: usize = 8192;
/// Two columns this close together are fetched in one request.
const GAP_BYTES: u64 = 32 << 10;
const DAMAGED: &str = "the Parquet file is cut short or damaged; fetch it again";

/// Returns false if the file has no billing columns.
pub fn read(store: &Store, object: &Object, dates: DateStyle, reducer: &mut Reducer<'_>) -> Result<bool> {
    // The file's own Arrow schema is ignored, so that every writer's text arrives as the same type.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = ArrowReaderMetadata::try_new(footer(store, object)?.into(), options).context(DAMAGED)?;
    let names: Vec<String> = metadata.schema().fields().iter().map(|field| field.name().clone()).collect();
    let keys: Vec<String> = names.iter().map(|name| column_key(name)).collect();
    if !look_like_a_bill(&keys) {
        return Ok(false);
    }
    let mut layout = Layout::new(&names, &keys)?;
    // The product map is a large part of the file, so it is read only once a line turns out to need it.
    let has_region = layout.has(Word::Region);
    let held_back = layout.product.take_if(|_| has_region);
    let file = File { store, object, metadata, dates };
    if !file.read_rows(&layout, reducer, held_back.is_some())? {
        reducer.reset();
        layout.product = held_back;
        file.read_rows(&layout, reducer, false)?;
    }
    Ok(true)
}

fn footer(store: &Store, object: &Object) -> Result<ParquetMetaData> {
    ensure!(object.size >= 12, DAMAGED);
    let tail = store.range(object, object.size - 8..object.size)?;
    let [a, b, c, d, b'P', b'A', b'R', b'1'] = tail[..] else { bail!(DAMAGED) };
    let start = (object.size - 8).checked_sub(u32::from_le_bytes([a, b, c, d]).into()).context(DAMAGED)?;
    ParquetMetaDataReader::decode_metadata(&store.range(object, start..object.size - 8)?).context(DAMAGED)
}

struct File<'a> {
    store: &'a Store,
    object: &'a Object,
    metadata: ArrowReaderMetadata,
    dates: DateStyle,
}

impl File<'_> {
    /// Returns false if it stopped at a line that needs the product map.
    fn read_rows(&self, layout: &Layout, reducer: &mut Reducer<'_>, may_stop: bool) -> Result<bool> {
        let mut needed: Vec<usize> = layout.product.into_iter().collect();
        needed.extend(layout.words.iter().map(|found| found.1).chain(layout.tags.iter().map(|found| found.1)));
        let as_text = needed.clone();
        needed.extend(layout.moments.iter().map(|found| found.1).chain(layout.amounts.iter().map(|found| found.1)));
        needed.sort_unstable();
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), needed.iter().copied());

        let mut parser = Parser { amounts: Amounts::default(), dates: self.dates };
        let mut number = 0_u64;
        for (index, group) in
            self.metadata.metadata().row_groups().iter().enumerate().filter(|(_, group)| group.num_rows() > 0)
        {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.fetch(group, &mask)?, self.metadata.clone());
            let batches =
                builder.with_row_groups(vec![index]).with_projection(mask.clone()).with_batch_size(BATCH_ROWS);
            for batch in batches.build().context(DAMAGED)? {
                let batch = batch.context(DAMAGED)?;
                let mut columns: Vec<Column> = layout.names.iter().map(|_| Column::Empty).collect();
                for (&at, array) in needed.iter().zip(batch.columns()) {
                    columns[at] =
                        Column::new(array, as_text.contains(&at)).with_context(|| layout.names[at].clone())?;
                }
                for at in 0..batch.num_rows() {
                    number += 1;
                    reducer
                        .add(&BatchRow { columns: &columns, at }, layout, &mut parser)
                        .with_context(|| format!("row {number}"))?;
                    if may_stop && reducer.met_unknown_type() {
                        return Ok(false);
                    }
                }
            }
        }
        parser.amounts.confirm()?;
        Ok(true)
    }

    fn fetch(&self, group: &RowGroupMetaData, mask: &ProjectionMask) -> Result<Fetched> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for (_, chunk) in group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf)) {
            let start =
                u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).context(DAMAGED)?;
            let end = start.saturating_add(chunk.compressed_size().try_into().context(DAMAGED)?);
            match ranges.last_mut() {
                Some(last) if (last.end..=last.end.saturating_add(GAP_BYTES)).contains(&start) => last.end = end,
                _ => ranges.push(start..end),
            }
        }
        let pieces = ranges.into_iter().map(|range| Ok((range.start, self.store.range(self.object, range)?)));
        Ok(Fetched { size: self.object.size, pieces: pieces.collect::<Result<_>>()? })
    }
}

/// The parts of a file that one row group needs, each with its offset.
struct Fetched {
    size: u64,
    pieces: Vec<(u64, Bytes)>,
}

impl Fetched {
    fn from(&self, start: u64) -> Result<Bytes, ParquetError> {
        let inside = |(offset, bytes): &(u64, Bytes)| {
            let skip = usize::try_from(start.checked_sub(*offset)?).ok()?;
            (skip < bytes.len()).then(|| bytes.slice(skip..))
        };
        self.pieces.iter().find_map(inside).ok_or_else(|| ParquetError::EOF(format!("no column holds byte {start}")))
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Fetched {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.from(start).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if length == 0 {
            return Ok(Bytes::new());
        }
        let bytes = self.from(start)?;
        (length <= bytes.len())
            .then(|| bytes.slice(..length))
            .ok_or_else(|| ParquetError::EOF("a page runs past its column".into()))
    }
}

enum Column {
    Empty,
    Text(StringArray),
    Float(Float64Array),
    Seconds(Int64Array),
    Map(OffsetBuffer<i32>, StringArray, StringArray),
}

impl Column {
    fn new(array: &ArrayRef, as_text: bool) -> Result<Self> {
        let text = |array: &ArrayRef| anyhow::Ok(cast(array, &DataType::Utf8)?.as_string().clone());
        Ok(match array.data_type() {
            _ if array.logical_null_count() == array.len() => Self::Empty,
            DataType::Map(..) => Self::Map(
                array.as_map().offsets().clone(),
                text(array.as_map().keys())?,
                text(array.as_map().values())?,
            ),
            DataType::Float64 if !as_text => Self::Float(array.as_primitive().clone()),
            DataType::Timestamp(_, zone) if !as_text => {
                let seconds = cast(array, &DataType::Timestamp(TimeUnit::Second, zone.clone()))?;
                Self::Seconds(cast(&seconds, &DataType::Int64)?.as_primitive().clone())
            }
            _ => Self::Text(text(array)?),
        })
    }
}

struct BatchRow<'a> {
    columns: &'a [Column],
    at: usize,
}

impl BatchRow<'_> {
    fn entries(&self, offsets: &OffsetBuffer<i32>) -> Range<usize> {
        let offset = |at: usize| usize::try_from(offsets[at]).unwrap_or(0);
        offset(self.at)..offset(self.at + 1)
    }
}

fn text_at(texts: &StringArray, at: usize) -> &str {
    if texts.is_valid(at) { texts.value(at) } else { "" }
}

impl Row for BatchRow<'_> {
    fn identify(&self, column: usize, identity: &mut Vec<u8>) {
        match &self.columns[column] {
            Column::Text(texts) => identity.extend_from_slice(text_at(texts, self.at).as_bytes()),
            Column::Map(offsets, keys, values) => {
                for text in self.entries(offsets).flat_map(|entry| [text_at(keys, entry), text_at(values, entry)]) {
                    identity.extend_from_slice(text.as_bytes());
                    identity.push(1);
                }
            }
            _ => {}
        }
    }

    fn text(&self, column: usize) -> Cow<'_, str> {
        match &self.columns[column] {
            Column::Text(texts) => text_at(texts, self.at).trim().into(),
            Column::Float(numbers) if numbers.is_valid(self.at) => numbers.value(self.at).to_string().into(),
            _ => "".into(),
        }
    }

    fn amount(&self, column: usize, parser: &mut Parser) -> Result<Option<Money>> {
        let Column::Float(numbers) = &self.columns[column] else { return parser.amount(&self.text(column)) };
        let number = numbers.is_valid(self.at).then(|| numbers.value(self.at));
        number.map(|number| Money::from_f64(number).with_context(|| not_an_amount(&number))).transpose()
    }

    fn time(&self, column: usize, parser: &mut Parser) -> Result<Option<Time>> {
        let Column::Seconds(moments) = &self.columns[column] else { return parser.time(&self.text(column)) };
        let seconds = moments.is_valid(self.at).then(|| moments.value(self.at));
        seconds
            .map(|seconds| {
                Time::checked(seconds)
                    .with_context(|| format!("{} is not a time in this century", Time::from_seconds(seconds)))
            })
            .transpose()
    }

    fn map(&self, column: usize) -> Result<Vec<(String, String)>> {
        let Column::Map(offsets, keys, values) = &self.columns[column] else { return json_map(&self.text(column)) };
        Ok(self
            .entries(offsets)
            .map(|entry| (text_at(keys, entry).to_owned(), text_at(values, entry).to_owned()))
            .collect())
    }
}
