//! Teams within teams.

use anyhow::{Result, bail, ensure};

use super::{Config, team_key};

impl Config {
    /// The team's parent, that one's parent, and so on.
    pub fn ancestors(&self, team: &str) -> Vec<String> {
        let parent = |name: &String| Some(self.team_named(self.team(name)?.parent.as_ref()?));
        // The limit ends a circle, which `validate_parents` then reports.
        std::iter::successors(Some(team.to_owned()), parent).skip(1).take(self.teams.len()).collect()
    }

    /// The team, followed by all teams under it.
    pub fn with_descendants(&self, team: &str) -> Vec<String> {
        let is_under = |name: &String| self.ancestors(name).iter().any(|above| team_key(above) == team_key(team));
        let others = self.teams.keys().map(|name| name.trim().to_owned()).filter(is_under);
        std::iter::once(team.to_owned()).chain(others).collect()
    }

    /// The first of these teams, if all the others are under it.
    pub fn head_of<'a>(&self, teams: &'a [String]) -> Option<&'a String> {
        teams.first().filter(|first| {
            let family = self.with_descendants(first);
            teams.iter().all(|team| family.contains(team))
        })
    }

    pub fn has_departments(&self) -> bool {
        self.teams.values().any(|team| team.parent.is_some())
    }

    /// The team's topmost ancestor, or else the team itself.
    pub fn department_of(&self, team: &str) -> String {
        self.ancestors(team).pop().unwrap_or_else(|| team.to_owned())
    }

    pub(super) fn validate_parents(&self) -> Result<()> {
        for (name, parent) in self.teams.iter().filter_map(|(name, team)| Some((name, team.parent.as_ref()?))) {
            let key = team_key(&self.team_named(parent));
            ensure!(
                !key.is_empty() && key != "unassigned",
                "teams.{name}.parent is {parent:?}; name a team or a department"
            );
            let above = self.ancestors(name);
            ensure!(
                above.iter().all(|other| team_key(other) != team_key(name)),
                "teams.{name} is its own ancestor, through its parent {parent:?}; remove one `parent`"
            );
            let is_close = |other: &&String| {
                *other != name && key.len() > 4 && strsim::damerau_levenshtein(&key, &team_key(other)) == 1
            };
            if let Some(meant) = self.teams.keys().find(is_close).filter(|_| self.team(&key).is_none()) {
                bail!("teams.{name}.parent is {parent:?}; did you mean {meant}? If not, add [teams.{parent}]");
            }
        }
        Ok(())
    }
}
