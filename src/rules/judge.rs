//! Holding the rules against the alerts that are open: what is new is raised, and what no longer holds is resolved.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::evaluate::{Findings, rows_of};
use super::{FILELESS, Rule, Rules};
use crate::config::Config;
use crate::engine::{Collected, Reader, TimedOut};
use crate::state::{Alert, Recorded, State};
use crate::system::resources;
use crate::system::runtime::in_parallel_as_made;
use crate::values::time::Time;

/// A rule that takes longer than this is put off until the other rules' alerts have gone out.
const SLOW: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Judged {
    pub raised: Vec<Alert>,
    /// One message for each broken rule. Its alerts stay as they were.
    pub failures: Vec<String>,
}

struct Judge<'a> {
    reader: &'a Reader<'a>,
    history: &'a State,
    config: &'a Config,
    as_of: Time,
    open: Vec<Recorded>,
}

/// `before_slow_rules` is called once the quick rules are done, if any rule is left.
pub fn judge(
    rules: &Rules,
    reader: &Reader<'_>,
    history: &State,
    config: &Config,
    as_of: Time,
    before_slow_rules: impl FnOnce(),
) -> Result<Judged> {
    let judge = Judge { reader, history, config, as_of, open: history.open_alerts()? };
    let (mut judged, mut slow) = (Judged::default(), Vec::new());
    let mut active: HashSet<&str> = FILELESS.into();
    let mut found = judge.query_together(rules);
    for (name, rule) in rules.iter().filter(|(_, rule)| rule.as_ref().map_or(true, |rule| rule.enabled)) {
        active.insert(name);
        let mut evaluate = |rule: &Rule| match found.remove(name) {
            Some(Err(error)) if error.is::<TimedOut>() && rule.timeout() > SLOW => Err(error),
            // Another rule may have taken the memory or the time, so a query that failed is tried again alone.
            rows => judge.evaluate(rule, rows.and_then(Result::ok), rule.timeout().min(SLOW)),
        };
        match rule.map(|rule| (rule, evaluate(rule))) {
            Ok((rule, Err(error))) if error.is::<TimedOut>() && rule.timeout() > SLOW => slow.push(rule),
            Ok((rule, findings)) => judge.record(rule, findings, &mut judged)?,
            Err(error) => judged.failures.push(format!("{error:#}")),
        }
    }
    let mut orphans = judge.open.iter().filter(|old| rules.is_whole && !active.contains(old.alert.rule.as_str()));
    history.transaction(|| orphans.try_for_each(|old| judge.resolve(old, false)))?;
    if !slow.is_empty() {
        before_slow_rules();
    }
    for rule in slow {
        judge.record(rule, judge.evaluate(rule, None, rule.timeout()), &mut judged)?;
    }
    Ok(judged)
}

impl Judge<'_> {
    fn open_alerts_of<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Recorded> {
        self.open.iter().filter(|old| old.alert.rule == rule.name)
    }

    /// Runs the rules' queries, several at a time, while this thread plans the later ones. Returns their rows by the rules' names.
    fn query_together<'r>(&self, rules: &'r Rules) -> HashMap<&'r str, Result<Collected>> {
        let enabled = rules.iter().filter_map(|(name, rule)| Some((name, rule.ok().filter(|rule| rule.enabled)?)));
        let queries =
            enabled.map(|(name, rule)| (name, rule.timeout().min(SLOW), rule.prepare(self.reader, self.as_of)));
        let found = in_parallel_as_made(queries, resources::models_at_once(), |(name, timeout, query)| {
            let started = Instant::now();
            let rows = query.and_then(|query| rows_of(query, started + timeout));
            tracing::debug!("the query of the rule {name} ran for {:.0?}", started.elapsed());
            (name, rows)
        });
        found.into_iter().collect()
    }

    fn evaluate(&self, rule: &Rule, found: Option<Collected>, timeout: Duration) -> Result<Findings> {
        // An open alert of a higher level may be about to resolve, so without `once` only the key counts here.
        let open_keys: HashSet<_> = self.open_alerts_of(rule).map(|old| (&old.alert.key, &old.alert.series)).collect();
        rule.evaluate(self.reader, found, self.as_of, timeout, |alert| {
            if rule.once {
                self.history.is_news(alert, true)
            } else {
                Ok(!open_keys.contains(&(&alert.key, &alert.series)))
            }
        })
    }

    fn record(&self, rule: &Rule, findings: Result<Findings>, judged: &mut Judged) -> Result<()> {
        let Ok(Findings { keys, news }) = findings.map_err(|error| judged.failures.push(format!("{error:#}"))) else {
            return Ok(());
        };
        let replaced: HashSet<&str> = news.iter().map(|alert| alert.series.as_str()).collect();
        // A clock that is set back does not make later alerts untrue, unless a clock that was set ahead raised them.
        let is_over = |Recorded { alert, .. }: &&Recorded| {
            keys.get(&alert.key) != Some(&alert.series)
                && (alert.raised_at <= self.as_of || alert.raised_at.is_in_the_future())
        };
        self.history.transaction(|| {
            for old in self.open_alerts_of(rule).filter(is_over) {
                self.resolve(old, rule.announce_resolution && !replaced.contains(old.alert.series.as_str()))?;
            }
            for alert in &news {
                if self.history.is_news(alert, rule.once)? {
                    self.history.raise(alert, &self.config.addresses(alert.topic()))?;
                    judged.raised.push(alert.clone());
                }
            }
            Ok(())
        })
    }

    fn resolve(&self, old: &Recorded, is_announced: bool) -> Result<()> {
        self.history.resolve(old.id, self.as_of, |channel| is_announced || self.config.tracks_alerts(channel))
    }
}
