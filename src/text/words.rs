//! Values as people read them.

use std::fmt::Display;

/// A share from 0 to 1, rounded. Only all of it reads as 100%.
pub fn percent(share: Option<f64>) -> String {
    let tenths =
        |share: f64| if share < 1.0 - 1e-9 { (share * 1000.0).round().min(999.0) } else { (share * 1000.0).round() };
    share.map_or("-".to_owned(), |share| format!("{:.1}%", tenths(share) / 10.0 + 0.0))
}

/// Each amount's share of their sum, rounded so that the shares add up to 100%.
pub fn percents_of_sum(amounts: &[f64]) -> Vec<String> {
    let whole: f64 = amounts.iter().sum();
    if whole <= 0.0 {
        return vec![percent(None); amounts.len()];
    }
    let exact: Vec<f64> = amounts.iter().map(|amount| amount / whole * 1000.0).collect();
    let mut tenths: Vec<f64> = exact.iter().map(|share| share.floor()).collect();
    let mut order: Vec<usize> = (0..amounts.len()).collect();
    order.sort_by(|a, b| (exact[*b] - tenths[*b]).total_cmp(&(exact[*a] - tenths[*a])));
    for at in order {
        tenths[at] += if tenths.iter().sum::<f64>() < 999.5 { 1.0 } else { 0.0 };
    }
    tenths.into_iter().map(|share| format!("{:.1}%", share / 10.0 + 0.0)).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_rounded_and_add_up() {
        assert_eq!(
            [2.0 / 3.0, 0.9999, 1.0, 1.104].map(|share| percent(Some(share))),
            ["66.7%", "99.9%", "100.0%", "110.4%"]
        );
        assert_eq!(percents_of_sum(&[1.0, 0.0, 1.0, 1.0]), ["33.4%", "0.0%", "33.3%", "33.3%"]);
    }
}
