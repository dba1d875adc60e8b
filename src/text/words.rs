//! Values as people read them.

use std::fmt::Display;

/// A share from 0 to 1, rounded down so that only all of it reads as 100%.
pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{:.1}%", (share * 1000.0 + 1e-6).floor() / 10.0))
}

/// `1 line`, `1,200 lines`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{} {noun}{}", with_thousands(&count), if count == "1" { "" } else { "s" })
}

/// To at most two places: `16`, `0.43`.
pub fn decimal(number: f64) -> String {
    ((number * 100.0).round() / 100.0 + 0.0).to_string()
}

/// The word that a plain enum has in JSON.
pub fn name_of(value: impl serde::Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// Groups a run of digits by three.
pub fn with_thousands(digits: &str) -> String {
    let mut grouped = String::new();
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `0.43`, `16`, `1,200`.
pub fn quantity(number: f64) -> String {
    if number.abs() < 100.0 {
        return decimal(number);
    }
    format!("{}{}", if number < 0.0 { "-" } else { "" }, with_thousands(&format!("{:.0}", number.abs())))
}
