//! Text on its way in and out.

mod decode;
mod escape;
pub mod limits;
mod parse;
mod words;

pub use decode::{Encoding, InvalidText, decoded, ensure_valid, lossy, read_file};
pub use escape::{escape_controls, escape_formula, markdown, one_line, quoted, shell_word, shortened};
pub use parse::{column_key, matches_pattern, nearest, parse_scalar, pattern, toml_fault, web_address};
pub use words::{counted, decimal, name_of, percent, percents_of_sum, quantity, with_thousands};
