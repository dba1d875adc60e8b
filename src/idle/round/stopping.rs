//! The part of a round that stops an idle instance.

use anyhow::Result;

use super::{RETRY_SECONDS, Round, STOPPED};
use crate::aws::ec2::Instance;
use crate::idle::finding::Action;
use crate::idle::messages::Writer;
use crate::idle::permit::{Permit, Verdict};
use crate::state::Stop;
use crate::system::stopping;
use crate::values::time::Time;

impl<'a> Round<'a> {
    pub(super) fn act_on_host(&mut self, writer: &Writer<'_>) -> Result<(Action, String)> {
        let (permit, instance, erases_instance_store) = match self.examine(writer) {
            Ok(examined) => examined,
            Err(reason) => return self.only_warn(writer, reason),
        };
        let period = instance.launch_time.parse().map_or(writer.period, |launch| writer.period.not_before(launch));
        let (writer, waits) = (&Writer { period, ..*writer }, self.waits(writer.subject, writer.now));
        if period.seconds() < waits.warn {
            return Ok((Action::None, format!("it was launched at {}", period.since)));
        }
        let warning = writer.stop_warning(waits.notice(), erases_instance_store);
        let mut evidence = match self.announce(writer, &warning)? {
            Ok(_) if self.watcher.is_dry_run => return Ok((Action::Stop, "it would be stopped".to_owned())),
            Ok(evidence) => evidence,
            Err(reason) => return Ok((Action::Warn, reason)),
        };
        evidence["region"] = permit.ec2.region().into();
        evidence["instance"] = serde_json::to_value(instance)?;
        evidence["erases_instance_store"] = erases_instance_store.into();
        stopping::uninterrupted(|| self.stop(writer, permit, evidence.to_string()))
    }

    /// The permit, EC2's account of the instance, and whether a stop erases disks. Else why it is not to be stopped.
    fn examine(&mut self, writer: &Writer<'_>) -> Result<(&'a Permit<'a>, Box<Instance>, bool), String> {
        let subject = writer.subject;
        if self.watcher.config.idle.stop.is_empty() {
            return Err("stopping is off".to_owned());
        }
        if let Some(obstacle) = &subject.obstacle {
            return Err(obstacle.clone());
        }
        // Asking again each round would use up the cap that other instances wait under.
        let has_failed = |stop: &&Stop| {
            stop.instance_id == subject.name && stop.outcome != STOPPED && stop.requested_at > writer.period.since
        };
        if let Some(stop) =
            self.stops.iter().rfind(has_failed).filter(|stop| writer.now - stop.requested_at < RETRY_SECONDS)
        {
            return Err(format!("the stop at {} did not succeed", stop.requested_at));
        }
        let covering = self.permits.iter().find(|permit| permit.covered.contains(&subject.name));
        let permit = covering.ok_or("no [[idle.stop]] is known to cover it")?;
        match permit.examine(&subject.name, writer.period, writer.exempt_tag, writer.now) {
            Ok(Verdict::MayStop { instance, erases_instance_store }) => Ok((permit, instance, erases_instance_store)),
            Ok(Verdict::Refused(reason)) => Err(reason),
            Err(error) => {
                self.failures.push(format!("cannot ask EC2 about {}: {error:#}", subject.name));
                Err("EC2 did not confirm it".to_owned())
            }
        }
    }

    /// The evidence and the owner's notice are stored first, so that a crash cannot leave a stop that nobody knows of.
    fn stop(&mut self, writer: &Writer<'_>, permit: &Permit<'_>, evidence: String) -> Result<(Action, String)> {
        let (subject, state) = (writer.subject, self.watcher.state);
        self.raise(&writer.stopping(permit.ec2.region()), subject, false)?;
        let id = state.record_stop(&Stop {
            instance_id: subject.name.clone(),
            team: subject.team.clone(),
            owner: subject.owner.clone(),
            requested_at: Time::now(),
            outcome: "requested".to_owned(),
            evidence,
        })?;
        let Err(error) = permit.ec2.stop(&subject.name) else {
            return state.conclude_stop(id, STOPPED).map(|()| (Action::Stop, "it was stopped".to_owned()));
        };
        let error = format!("{error:#}");
        state.conclude_stop(id, &error)?;
        self.raise(&writer.not_stopped(&error), subject, false)?;
        self.failures.push(format!("cannot stop {}: {error}", subject.name));
        Ok((Action::Warn, "EC2 did not stop it".to_owned()))
    }
}
