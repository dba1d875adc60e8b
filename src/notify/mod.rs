//! Alerts into messages. Each waits in the outbox until its channel has taken it, or has refused it for good.

mod email;
mod slack;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::config::Channel;
use crate::lake::Lake;
use crate::state::{Alert, Outcome, State};

#[derive(Default)]
pub struct Drained {
    pub delivered: usize,
    pub failures: Vec<String>,
}

/// Tries each pending delivery once. A crash just after a channel took a message repeats it; none is lost.
pub fn drain(channels: &BTreeMap<String, Channel>, lake: &Lake, state: &State) -> Result<Drained> {
    let mut drained = Drained::default();
    let Some(_draining) = lake.try_lock("outbox.lock")? else { return Ok(drained) };
    // A channel that is down is not waited for again with each message.
    let mut down: BTreeMap<String, String> = BTreeMap::new();
    for delivery in state.deliveries()?.into_iter().filter(|delivery| delivery.status == "pending") {
        let (name, title) = (&delivery.channel, &delivery.alert.title);
        let outcome = match (down.get(name), channels.get(name)) {
            (Some(reason), _) => Outcome::Failed(reason.clone()),
            (None, Some(channel)) => send(channel, &delivery.alert),
            (None, None) => Outcome::Dead("the channel is no longer in the settings".to_owned()),
        };
        state.record_delivery(delivery.id, &outcome)?;
        match outcome {
            Outcome::Sent => drained.delivered += 1,
            Outcome::Failed(reason) => {
                drained
                    .failures
                    .push(format!("{title:?} did not reach {name}, and the next run tries again: {reason}"));
                down.insert(name.clone(), reason);
            }
            Outcome::Dead(reason) => {
                drained.failures.push(format!("{title:?} cannot reach {name}, and is given up: {reason}"))
            }
        }
    }
    Ok(drained)
}

/// Tries a channel without sending a message, and says what that showed.
pub fn probe(channel: &Channel) -> Result<String> {
    let found = match channel {
        Channel::Slack { url } => slack::probe(url),
        Channel::Email(email) => email::probe(email),
    };
    found.map_err(|error| anyhow::anyhow!(channel.scrub(&format!("{error:#}"))))
}

fn send(channel: &Channel, alert: &Alert) -> Outcome {
    let outcome = match channel {
        Channel::Slack { url } => slack::send(url, alert),
        Channel::Email(email) => email::send(email, alert),
    };
    match outcome {
        Ok(Outcome::Sent) => Outcome::Sent,
        Ok(Outcome::Dead(reason)) => Outcome::Dead(channel.scrub(&reason)),
        Ok(Outcome::Failed(reason)) => Outcome::Failed(channel.scrub(&reason)),
        Err(error) => Outcome::Failed(channel.scrub(&format!("{error:#}"))),
    }
}
