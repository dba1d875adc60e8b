//! The statements that finance has posted, as they were then.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{State, checksum, from_checked_json};
use crate::values::money::Money;
use crate::values::time::{Month, Time};

#[derive(Clone, Serialize, Deserialize)]
pub struct StatementLine {
    pub team: String,
    pub cost_centre: Option<String>,
    /// The team's parent, that one's parent, and so on. `None` if the company had no departments then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ancestors: Option<Vec<String>>,
    /// The month that it is about, which for an adjustment is not the statement's.
    pub usage_period: Month,
    pub line: String,
    pub detail: Option<String>,
    pub amount: Money,
}

#[derive(Serialize, Deserialize)]
pub struct Invoice {
    pub payer_id: Option<String>,
    #[serde(rename = "invoice_id")]
    pub number: Option<String>,
    pub billed_cost: Money,
}

#[derive(Serialize, Deserialize)]
pub struct Closing {
    pub month: Month,
    pub closed_by: String,
    pub closed_at: Time,
    pub currency: String,
    pub lines: Vec<StatementLine>,
    pub invoices: Vec<Invoice>,
}

impl State {
    /// Oldest month first.
    pub fn closings(&self) -> Result<Vec<Closing>> {
        self.rows("select facts, checksum from closings order by period", [], from_checked_json)
    }

    pub fn close_month(&self, closing: &Closing) -> Result<()> {
        let facts = serde_json::to_string(closing)?;
        self.0.execute(
            "insert into closings values (?, ?, ?)",
            params![closing.month.to_string(), facts, checksum(&facts)],
        )?;
        Ok(())
    }
}
