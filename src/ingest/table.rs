//! Delimited text as people save it: any delimiter, a title above the header, empty rows, a repeated header.

use std::borrow::Cow;
use std::io::{self, Read};

use anyhow::{Result, anyhow};
use csv::ByteRecord;

use super::stream::Text;
use crate::limits;
use crate::text::{column_key, from_bytes};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const TITLE_LINES: usize = 30;

#[derive(Clone)]
pub struct Header {
    pub names: Vec<String>,
    /// The names as `column_key` spells them.
    pub keys: Vec<String>,
    pub delimiter: u8,
    /// Where the rows begin.
    offset: usize,
    lines_before: u64,
}

impl Header {
    /// The first line whose column keys satisfy `is_header`.
    pub fn find(text: &Text<'_>, is_header: impl Fn(&[String]) -> bool) -> Option<Self> {
        let mut offset = 0;
        let lines = text.start().split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        for line in lines.take(TITLE_LINES * 2) {
            offset += line.len();
            for delimiter in DELIMITERS.into_iter().filter(|delimiter| line.contains(delimiter)) {
                let Some(Ok(record)) = builder(delimiter).from_reader(line).into_byte_records().next() else {
                    continue;
                };
                let names: Vec<String> = record.iter().map(|name| cleaned(name).into_owned()).collect();
                let keys: Vec<String> = names.iter().map(|name| column_key(name)).collect();
                if is_header(&keys) {
                    let lines_before = memchr::memchr_iter(b'\n', &text.start()[..offset]).count() as u64;
                    return Some(Self { names, keys, delimiter, offset, lines_before });
                }
            }
        }
        None
    }

    /// Stands in for the header of a file that has none.
    pub fn absent(delimiter: u8) -> Self {
        Self { names: Vec::new(), keys: Vec::new(), delimiter, offset: 0, lines_before: 0 }
    }
}

/// The first column that has one of `wanted` as its key, trying them in order.
pub fn position(keys: &[String], wanted: &[&str]) -> Option<usize> {
    wanted.iter().find_map(|wanted| keys.iter().position(|key| key == wanted))
}

/// A cell without outer spaces, or the `="0123"` and `'0123` with which spreadsheets protect digits.
pub fn cleaned(cell: &[u8]) -> Cow<'_, str> {
    let cell = match cell.trim_ascii() {
        [b'=', b'"', inner @ .., b'"'] | [b'"', inner @ .., b'"'] => inner,
        [b'\'', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => digits,
        cell => cell,
    };
    match from_bytes(cell) {
        Cow::Borrowed(text) => Cow::Borrowed(text.trim().trim_start_matches('\u{feff}')),
        Cow::Owned(text) => Cow::Owned(text.trim().to_owned()),
    }
}

pub struct Records<'a> {
    reader: csv::Reader<Bounded<'a>>,
    lines_before: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: Text<'a>, header: &Header) -> Self {
        let source = Bounded { source: Box::new(text.reader_from(header.offset)), since_record: 0 };
        Self {
            reader: builder(header.delimiter).buffer_capacity(1 << 16).from_reader(source),
            lines_before: header.lines_before,
        }
    }

    /// Reads the next row that is not empty, and returns its line number.
    pub fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        loop {
            self.reader.get_mut().since_record = 0;
            let line = self.lines_before + self.reader.position().line();
            if !self.reader.read_byte_record(record).map_err(|error| anyhow!("after line {}: {error}", line - 1))? {
                return Ok(None);
            }
            if !record.as_slice().trim_ascii().is_empty() {
                // The position is where reading began, before any empty lines, so the end gives the better number.
                let ended_at = self.lines_before + self.reader.position().line();
                return Ok(Some(line.max(ended_at - 1)));
            }
        }
    }

    /// Calls `each` with the cells and line number of every row but repeats of the header.
    pub fn each_row(
        text: Text<'a>,
        header: &Header,
        mut each: impl FnMut(u64, &[Cow<'_, str>]) -> Result<()>,
    ) -> Result<()> {
        let mut records = Self::new(text, header);
        let mut record = ByteRecord::new();
        while let Some(line) = records.next(&mut record)? {
            if !repeats(header, &record) {
                each(line, &record.iter().map(cleaned).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }
}

pub fn repeats(header: &Header, record: &ByteRecord) -> bool {
    record.len() == header.names.len() && record.iter().zip(&header.names).all(|(cell, name)| cleaned(cell) == **name)
}

fn builder(delimiter: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder
}

/// Stops a row that never ends, as after a quote that is not closed.
struct Bounded<'a> {
    source: Box<dyn Read + 'a>,
    since_record: usize,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_record > limits::LINE_BYTES {
            let most = limits::LINE_BYTES >> 20;
            return Err(io::Error::other(format!(
                "a line is longer than the limit of {most} MiB; look for a quote that is not closed"
            )));
        }
        let length = self.source.read(buffer)?;
        self.since_record += length;
        Ok(length)
    }
}
