//! The part of a round that reclaims an idle job or pod.

use anyhow::Result;

use super::{RETRY_SECONDS, Round};
use crate::idle::exemption::Exemption;
use crate::idle::finding::Action;
use crate::idle::messages::Writer;
use crate::idle::reclaim::{self, Candidate, Holder, Target, Verdict};
use crate::state::Reclaim;
use crate::system::stopping;
use crate::text::quantity;
use crate::values::time::{DAY, HOUR, Time};

const RECLAIMED: &str = "reclaimed";

impl<'a> Round<'a> {
    pub(super) fn act_on_run(&mut self, writer: &Writer<'_>, holder: &Holder) -> Result<(Action, String)> {
        let (subject, idle) = (writer.subject, &self.watcher.config.idle);
        let last =
            self.reclaims.iter().rfind(|old| old.run_id == subject.name && old.requested_at > writer.period.since);
        let verdict = match last.map(|last| (last.requested_at, last.outcome == RECLAIMED)) {
            Some((at, true)) if writer.period.until - at < idle.stale_seconds() => {
                return Ok((Action::None, format!("it was reclaimed at {at}")));
            }
            // Asking again each round would use up the cap that other runs wait under.
            Some((at, false)) if writer.now - at < RETRY_SECONDS => {
                Verdict::refused(format!("the reclaim at {at} did not succeed"))
            }
            _ => self.examine_run(writer, holder),
        };
        let target = match verdict {
            Verdict::MayReclaim(target) => target,
            Verdict::Exempt(reason) => return Ok((Action::Exempt, reason)),
            Verdict::Refused(reason) => return self.only_warn(writer, reason),
            Verdict::NotCovered => return self.only_warn(writer, "no [[idle.reclaim]] covers it".to_owned()),
        };
        // Another job may have had its name, or it may have been started again, with no gap in the samples.
        let period = writer.period.not_before(target.started_at);
        let (writer, waits) = (&Writer { period, ..*writer }, self.waits(subject, writer.now));
        if period.seconds() < waits.warn {
            return Ok((Action::None, format!("what runs under this name now started at {}", target.started_at)));
        }
        let mut evidence = match self.announce(writer, &writer.reclaim_warning(waits.notice(), &target))? {
            Ok(_) if self.watcher.is_dry_run => {
                return Ok((Action::Reclaim, format!("it would be {}", target.outcome)));
            }
            Ok(evidence) => evidence,
            Err(reason) => return Ok((Action::Warn, reason)),
        };
        evidence["workload"] = target.facts.clone();
        stopping::uninterrupted(|| self.reclaim(writer, *target, evidence.to_string()))
    }

    fn examine_run(&mut self, writer: &Writer<'_>, holder: &Holder) -> Verdict<'a> {
        let (subject, permits) = (writer.subject, &self.watcher.config.idle.reclaim);
        if permits.is_empty() {
            return Verdict::refused("reclaiming is off");
        }
        if holder.job.is_none() && holder.namespace.is_none() {
            return Verdict::refused("no Slurm record says which job it is; add [[jobs]] with command = \"sacct\"");
        }
        let candidate = Candidate {
            holder,
            workload: subject.workload.as_deref(),
            workloads: self.workloads,
            tag_keys: &self.watcher.config.tags,
            exempt_tag: writer.exempt_tag,
            now: writer.now,
        };
        let mut verdict = Verdict::NotCovered;
        for (place, permit) in permits.iter().enumerate().filter(|(_, permit)| reclaim::may_cover(permit, holder)) {
            let asked = (!self.unreachable.contains(&place)).then(|| reclaim::examine(permit, &candidate)).transpose();
            let asked = asked.unwrap_or_else(|error| {
                self.unreachable.insert(place);
                self.failures
                    .push(format!("cannot ask the scheduler of [[idle.reclaim]] number {}: {error:#}", place + 1));
                None
            });
            // Two Kubernetes clusters can have one namespace, so a refusal lets the next permit be asked.
            match asked.unwrap_or_else(|| Verdict::refused("its scheduler did not answer")) {
                Verdict::NotCovered => {}
                refused @ Verdict::Refused(_) => verdict = refused,
                settled => {
                    verdict = settled;
                    break;
                }
            }
        }
        match (&verdict, &subject.obstacle, &subject.exemption) {
            (Verdict::MayReclaim(_), Some(reason), _) | (Verdict::MayReclaim(_), _, Exemption::Unreadable(reason)) => {
                Verdict::refused(reason)
            }
            _ => verdict,
        }
    }

    /// The evidence and the owner's notice are stored first, so that a crash cannot leave a reclaim that nobody knows of.
    fn reclaim(&mut self, writer: &Writer<'_>, target: Target<'_>, evidence: String) -> Result<(Action, String)> {
        let (subject, state) = (writer.subject, self.watcher.state);
        let seconds = i32::try_from(target.seconds_left.unwrap_or(DAY).clamp(0, DAY))?;
        let gpu_hours = subject.gpus() * f64::from(seconds) / f64::from(i32::try_from(HOUR)?);
        self.raise(&writer.reclaiming(&target, gpu_hours), subject, false)?;
        let id = state.record_reclaim(&Reclaim {
            run_id: subject.name.clone(),
            team: subject.team.clone(),
            owner: subject.owner.clone(),
            action: target.action.to_owned(),
            gpus: subject.gpus(),
            gpu_hours,
            requested_at: Time::now(),
            outcome: "requested".to_owned(),
            evidence,
        })?;
        let Err(error) = (target.end)() else {
            let reason = format!("it was {}, which hands back up to {} GPU-hours", target.outcome, quantity(gpu_hours));
            return state.conclude_reclaim(id, RECLAIMED).map(|()| (Action::Reclaim, reason));
        };
        let error = format!("{error:#}");
        state.conclude_reclaim(id, &error)?;
        self.raise(&writer.not_reclaimed(target.outcome, &error), subject, false)?;
        self.failures.push(format!("cannot reclaim {}: {error}", subject.name));
        Ok((Action::Warn, "its scheduler did not end it".to_owned()))
    }
}
