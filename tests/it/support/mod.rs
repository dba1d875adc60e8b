//! Builders for inputs, a folder in which the binary runs, and scripted HTTP and mail servers.

mod bill;
pub mod bucket;
mod http;
mod project;
mod records;
mod served;
mod smtp;

pub use bill::*;
pub use http::*;
pub use project::*;
pub use records::*;
pub use served::*;
pub use smtp::*;

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

/// Epoch seconds, this many hours after 2026-02-10T00:00:00Z.
pub fn hour(hours: impl Into<f64>) -> i64 {
    date("2026-02-10") + (hours.into() * 3600.0).round() as i64
}

pub fn date(day: &str) -> i64 {
    chrono::DateTime::parse_from_rfc3339(&format!("{day}T00:00:00Z")).unwrap().timestamp()
}

pub fn spelled(time: i64, format: &str) -> String {
    chrono::DateTime::from_timestamp(time, 0).unwrap().format(format).to_string()
}

/// Sets when a file was last written.
pub fn written_at(path: &std::path::Path, time: i64) {
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(time as u64);
    std::fs::File::options().append(true).open(path).unwrap().set_modified(time).unwrap();
}

pub fn iso(time: i64) -> String {
    spelled(time, "%Y-%m-%dT%H:%M:%SZ")
}

/// The seeds that a property test tries.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("GPULEDGER_TEST_SEEDS").map_or(usual, |count| count.parse().unwrap())
}
