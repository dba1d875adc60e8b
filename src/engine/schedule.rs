//! Computing, checking and storing models. Those that do not depend on each other are computed at the same time.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::channel;

use anyhow::{Context, Result, ensure};

use super::build::{Build, Pause};
use super::table::{conformed, with_text_views};
use super::tasks::{Outcome, Task, Work};
use crate::lake::{Lake, LakeFile};
use crate::models::Model;
use crate::system::runtime::STACK_BYTES;

pub type FilesByModel = BTreeMap<String, Vec<LakeFile>>;

pub(super) struct Schedule<'a, 'b> {
    build: &'b mut Build<'a>,
    lake: &'a Lake,
    origin: &'b dyn Fn(&Model) -> String,
    tasks_at_once: usize,
    /// The models whose own task has not begun, the most urgent first.
    goals: Vec<&'a Model>,
    /// Those of the goals that are checked. The others are stored. `None` if all are only computed.
    checks: Option<&'b [&'a Model]>,
    files: FilesByModel,
    differences: Vec<String>,
    failure: Option<anyhow::Error>,
}

impl<'a, 'b> Schedule<'a, 'b> {
    /// `origin` says what a model's files were made from.
    pub fn new(
        build: &'b mut Build<'a>,
        lake: &'a Lake,
        origin: &'b dyn Fn(&Model) -> String,
        tasks_at_once: usize,
    ) -> Self {
        let (goals, checks, files, differences, failure) = Default::default();
        Self { build, lake, origin, tasks_at_once, goals, checks, files, differences, failure }
    }

    /// Leaves the models' rows in the build.
    pub fn compute(mut self, goals: Vec<&'a Model>) -> Result<()> {
        self.goals = goals;
        self.run()?;
        self.failure.map_or(Ok(()), Err)
    }

    /// Writes the goals into the lake, apart from the `checks` among them. Fails with the differences if one of those has rows.
    pub fn store(mut self, goals: Vec<&'a Model>, checks: &'b [&'a Model]) -> Result<FilesByModel> {
        (self.goals, self.checks) = (goals, Some(checks));
        self.run()?;
        // Figures that do not add up are the likelier cause of any other failure.
        self.differences.sort();
        ensure!(self.differences.is_empty(), "it failed its checks:\n  {}", self.differences.join("\n  "));
        self.failure.map_or(Ok(self.files), Err)
    }

    /// Plans on this thread. If several tasks may run at once, each gets a thread of its own.
    fn run(&mut self) -> Result<()> {
        if self.tasks_at_once == 1 {
            while let Some(task) = self.next_task() {
                self.conclude(task.model, task.run());
            }
            return Ok(());
        }
        let (sender, finished) = channel();
        std::thread::scope(|scope| {
            let mut running = 0;
            loop {
                while running < self.tasks_at_once
                    && let Some(task) = self.next_task()
                {
                    let (model, sender) = (task.model, sender.clone());
                    let work = move || sender.send((model, catch_unwind(AssertUnwindSafe(|| task.run())))).ok();
                    std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
                    running += 1;
                }
                if running == 0 {
                    return Ok(());
                }
                let (model, outcome) = finished.recv()?;
                running -= 1;
                self.conclude(model, outcome.unwrap_or_else(|panic| resume_unwind(panic)));
            }
        })
    }

    fn next_task(&mut self) -> Option<Task<'a>> {
        for model in self.goals.clone() {
            // After a check has found differences, the other checks still add theirs.
            if self.failure.is_some() || !self.differences.is_empty() && !self.is_check(model) {
                continue;
            }
            let task = match self.final_task(model) {
                Err(Pause::For(task)) => return Some(*task),
                Err(Pause::Blocked) => continue,
                Err(Pause::Failed(error)) => Err(error),
                Ok(task) => Ok(task),
            };
            self.goals.retain(|other| other.name != model.name);
            match task {
                Ok(Some(task)) => return Some(task),
                Ok(None) if self.checks.is_none() => {}
                Ok(None) => self.build.release(model).unwrap_or_else(|error| self.fail(error)),
                Err(error) => self.fail(error),
            }
        }
        None
    }

    /// The task that checks or stores the model, unless it has no rows or is only computed.
    fn final_task(&mut self, model: &'a Model) -> Result<Option<Task<'a>>, Pause<'a>> {
        if self.checks.is_none() {
            return self.build.compute(model).map(|()| None);
        }
        let Some(rows) = self.build.rows_if_any(model)? else { return Ok(None) };
        let work = if self.is_check(model) {
            Work::Check(rows)
        } else {
            let (schema, name) = (with_text_views(&*self.build.schema(model)?), &model.name);
            let query =
                conformed(rows, &schema).with_context(|| format!("the model {name} lacks a column that is stored"))?;
            Work::Store { query, schema, lake: self.lake, origin: (self.origin)(model) }
        };
        Ok(Some(self.build.task(model, work)))
    }

    fn conclude(&mut self, model: &'a Model, outcome: Result<Outcome>) {
        if let Err(error) = outcome.and_then(|outcome| self.record(model, outcome)) {
            self.fail(error);
        }
    }

    fn record(&mut self, model: &'a Model, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Rows(table, memory) => return self.build.keep(model, table, memory),
            Outcome::Differences(differences) => self.differences.extend(differences),
            Outcome::Files(files) => self.files.entry(model.name.clone()).or_default().extend(files),
        }
        self.build.release(model)
    }

    fn fail(&mut self, error: anyhow::Error) {
        self.failure.get_or_insert(error);
    }

    fn is_check(&self, model: &Model) -> bool {
        self.checks.into_iter().flatten().any(|check| check.name == model.name)
    }
}
