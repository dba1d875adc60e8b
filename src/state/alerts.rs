//! Alerts, and the outbox that holds each until every channel has taken it.

use anyhow::Result;
use rusqlite::{Row, params};

use super::State;
use crate::time::Time;

#[derive(Clone, Debug)]
pub struct Alert {
    pub rule: String,
    /// A rule raises each key once.
    pub key: String,
    /// Within a series, a level is raised only if no higher one has been.
    pub series: Option<String>,
    pub level: Option<i64>,
    pub team: Option<String>,
    pub severity: String,
    pub title: String,
    pub message: String,
    pub command: Option<String>,
    pub raised_at: Time,
}

/// An alert on its way to one channel.
pub struct Delivery {
    pub id: i64,
    pub alert: Alert,
    pub channel: String,
    pub status: String,
    pub attempts: i64,
    pub last_error: Option<String>,
    pub last_tried_at: Option<Time>,
}

pub enum Outcome {
    Sent,
    /// Worth another try in the next run.
    Failed(String),
    /// Refused for good.
    Dead(String),
}

const ALERT_COLUMNS: &str = "rule, key, series, level, team, severity, title, message, command, raised_at";

fn alert_from(row: &Row<'_>) -> rusqlite::Result<Alert> {
    Ok(Alert {
        rule: row.get("rule")?,
        key: row.get("key")?,
        series: row.get("series")?,
        level: row.get("level")?,
        team: row.get("team")?,
        severity: row.get("severity")?,
        title: row.get("title")?,
        message: row.get("message")?,
        command: row.get("command")?,
        raised_at: row.get("raised_at")?,
    })
}

impl State {
    /// Records the alert and queues it for `channels` in one step. Returns false if it is not news.
    pub fn raise(&self, alert: &Alert, channels: &[&str]) -> Result<bool> {
        self.transaction(|| {
            let Alert { rule, key, series, level, team, severity, title, message, command, raised_at } = alert;
            let inserted = self.0.execute(
                &format!(
                    "insert into alerts ({ALERT_COLUMNS}) select ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10
                     where not exists (select 1 from alerts where rule = ?1 and (key = ?2 or series = ?3 and level > ?4))"
                ),
                params![rule, key, series, level, team, severity, title, message, command, raised_at],
            )?;
            let alert_id = self.0.last_insert_rowid();
            for channel in channels.iter().filter(|_| inserted > 0) {
                self.0.execute("insert into outbox (alert_id, channel) values (?, ?)", params![alert_id, channel])?;
            }
            Ok(inserted > 0)
        })
    }

    pub fn alerts(&self) -> Result<Vec<Alert>> {
        self.rows(&format!("select {ALERT_COLUMNS} from alerts order by id"), [], alert_from)
    }

    /// Oldest first.
    pub fn deliveries(&self) -> Result<Vec<Delivery>> {
        let sql = format!(
            "select outbox.id, channel, status, attempts, last_error, last_tried_at, {ALERT_COLUMNS}
             from outbox join alerts on alerts.id = alert_id order by outbox.id"
        );
        self.rows(&sql, [], |row| {
            Ok(Delivery {
                id: row.get(0)?,
                channel: row.get(1)?,
                status: row.get(2)?,
                attempts: row.get(3)?,
                last_error: row.get(4)?,
                last_tried_at: row.get(5)?,
                alert: alert_from(row)?,
            })
        })
    }

    pub fn record_delivery(&self, id: i64, outcome: &Outcome) -> Result<()> {
        let (status, error) = match outcome {
            Outcome::Sent => ("sent", None),
            Outcome::Failed(error) => ("pending", Some(error)),
            Outcome::Dead(error) => ("dead", Some(error)),
        };
        self.0.execute(
            "update outbox set status = ?, attempts = attempts + 1, last_error = ?, last_tried_at = ? where id = ?",
            params![status, error, Time::now(), id],
        )?;
        Ok(())
    }
}
