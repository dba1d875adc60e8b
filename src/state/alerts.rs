//! Alerts, from being raised to being resolved, and the silences that mute them.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{State, parsed};
use crate::config::{Address, Topic};
use crate::values::money::Money;
use crate::values::severity::Severity;
use crate::values::time::Time;

#[derive(Clone, Debug)]
pub struct Alert {
    pub rule: String,
    /// While an alert is open, its key is not raised again in its series.
    pub key: String,
    /// What it is about. A silence covers the whole series, and within it a level is not raised after a higher one.
    pub series: String,
    pub level: Option<i64>,
    pub team: Option<String>,
    pub severity: Severity,
    pub title: String,
    pub message: String,
    pub command: Option<String>,
    /// The money at stake.
    pub cost: Option<Money>,
    pub raised_at: Time,
}

impl Alert {
    pub fn topic(&self) -> Topic<'_> {
        Topic { rule: &self.rule, team: self.team.as_deref(), severity: self.severity }
    }

    /// What `alerts silence` takes.
    pub fn name(&self) -> String {
        format!("{}/{}", self.rule, self.series)
    }
}

#[derive(Clone)]
pub struct Recorded {
    pub id: i64,
    pub alert: Alert,
    pub resolved_at: Option<Time>,
}

#[derive(Clone)]
pub struct Silence {
    /// As `Alert::name` gives it.
    pub name: String,
    pub until: Time,
    pub reason: String,
    pub person: Option<String>,
}

const COLUMNS: &str = "rule, key, series, level, team, severity, title, message, command, cost, raised_at";

pub(super) fn recorded_from(row: &Row<'_>) -> rusqlite::Result<Recorded> {
    let alert = Alert {
        rule: row.get("rule")?,
        key: row.get("key")?,
        series: row.get("series")?,
        level: row.get("level")?,
        team: row.get("team")?,
        severity: parsed(row, "severity")?.unwrap_or_default(),
        title: row.get("title")?,
        message: row.get("message")?,
        command: row.get("command")?,
        cost: parsed(row, "cost")?,
        raised_at: row.get("raised_at")?,
    };
    Ok(Recorded { id: row.get("alert_id")?, alert, resolved_at: row.get("resolved_at")? })
}

impl State {
    /// Whether raising it would say something new. With `once`, resolved alerts count as said, unless a clock
    /// that was set ahead raised or resolved them.
    pub fn is_news(&self, alert: &Alert, once: bool) -> Result<bool> {
        let sql = "select not exists (
            select 1 from alerts indexed by alerts_by_series
            where rule = ?1 and series = ?3 and (key = ?2 or level > ?4)
                and (resolved_at is null or ?5 and resolved_at between raised_at and ?6))";
        let values = params![alert.rule, alert.key, alert.series, alert.level, once, Time::latest_present()];
        Ok(self.0.query_row(sql, values, |row| row.get(0))?)
    }

    /// Records the alert and queues it. Call it inside a transaction, so that neither happens alone.
    pub fn raise(&self, alert: &Alert, addresses: &[Address]) -> Result<()> {
        let Alert { rule, key, series, level, team, severity, title, message, command, cost, raised_at } = alert;
        let cost = cost.map(|cost| cost.to_string());
        self.0.execute(
            &format!("insert into alerts ({COLUMNS}) values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
            params![rule, key, series, level, team, severity.name(), title, message, command, cost, raised_at],
        )?;
        let id = self.0.last_insert_rowid();
        addresses.iter().try_for_each(|address| self.queue(id, address))
    }

    /// Closes the alert, and queues word of that for those of its channels that `are_told`.
    pub fn resolve(&self, id: i64, at: Time, are_told: impl Fn(&str) -> bool) -> Result<()> {
        self.0.execute("update alerts set resolved_at = ? where alert_id = ?", params![at, id])?;
        self.queue_resolution(id, are_told)
    }

    /// Oldest first.
    pub fn alerts(&self) -> Result<Vec<Recorded>> {
        self.rows("select * from alerts order by alert_id", [], recorded_from)
    }

    pub fn open_alerts(&self) -> Result<Vec<Recorded>> {
        self.rows("select * from alerts where resolved_at is null order by alert_id", [], recorded_from)
    }

    /// The latest silence of a name replaces the earlier ones, which stay as a record.
    pub fn silence(&self, Silence { name, until, reason, person }: &Silence) -> Result<()> {
        let sql = "insert into silences (name, until, reason, recorded_at, person) values (?, ?, ?, ?, ?)";
        self.0.execute(sql, params![name, until, reason, Time::now(), person])?;
        Ok(())
    }

    /// The latest of each name, whether or not it has ended.
    pub fn silences(&self) -> Result<Vec<Silence>> {
        let sql =
            "select name, until, reason, person from silences where id in (select max(id) from silences group by name)";
        self.rows(sql, [], |row| {
            Ok(Silence { name: row.get(0)?, until: row.get(1)?, reason: row.get(2)?, person: row.get(3)? })
        })
    }
}
