//! People, and the names under which each is known to tokens, sign-in, Slack and the operating system.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use lettre::message::Mailbox;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::values::{OneOrMany, one_or_many};
use super::{Config, team_key};

/// In the settings, an e-mail address alone or a table.
#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum Person {
    Email(String),
    Described(Described),
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Described {
    /// The address to which messages for this person go. Default: none.
    email: Option<String>,
    /// The person's other names, as used by tokens, sign-in, Kubernetes or the operating system. Default: none.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    aliases: Vec<String>,
    /// The person's Slack member ID, such as `U012AB3CD`. Default: none.
    slack: Option<String>,
}

impl<'de> Deserialize<'de> for Person {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(email) => Ok(Self::Email(email)),
            table @ toml::Value::Table(_) => {
                Described::deserialize(table).map(Self::Described).map_err(serde::de::Error::custom)
            }
            _ => Err(serde::de::Error::custom("give an e-mail address, or a table with email, aliases or slack")),
        }
    }
}

impl Person {
    pub(super) fn email(&self) -> Option<&String> {
        match self {
            Self::Email(email) => Some(email),
            Self::Described(described) => described.email.as_ref(),
        }
    }

    fn aliases(&self) -> &[String] {
        if let Self::Described(described) = self { &described.aliases } else { &[] }
    }

    fn slack(&self) -> Option<&String> {
        if let Self::Described(described) = self { described.slack.as_ref() } else { None }
    }
}

impl Config {
    /// The name under which `[people]` lists somebody, else the name as it is. An address that several people share
    /// names none of them.
    pub fn person_named(&self, written: &str) -> String {
        let key = team_key(written);
        let by_alias =
            self.people.iter().find(|(_, person)| person.aliases().iter().any(|alias| team_key(alias) == key));
        let has_address = |(name, person): &(&String, &Person)| {
            let mailbox = person.email().and_then(|email| email.parse::<Mailbox>().ok());
            team_key(name) != key && mailbox.is_some_and(|mailbox| team_key(mailbox.email.as_ref()) == key)
        };
        let by_address = || {
            let mut owners = self.people.iter().filter(has_address);
            owners.next().filter(|_| owners.next().is_none())
        };
        let found = by_alias.or_else(by_address).or_else(|| self.people.iter().find(|(name, _)| team_key(name) == key));
        found.map_or(written, |(name, _)| name).trim().to_owned()
    }

    pub fn is_same_person(&self, name: &str, other: &str) -> bool {
        team_key(&self.person_named(name)) == team_key(&self.person_named(other))
    }

    /// Every name of somebody's that the settings give, in lower case.
    pub fn names_of(&self, written: &str) -> Vec<String> {
        let name = self.person_named(written);
        let aliases = self.people.get(&name).into_iter().flat_map(Person::aliases);
        aliases.chain([&name]).map(|name| team_key(name)).collect()
    }

    /// Those names, and the person's e-mail address, under any of which a bill or a scheduler may name an owner.
    pub fn owner_names(&self, written: &str) -> Vec<String> {
        let person = self.people.iter().find(|(name, _)| team_key(name) == team_key(written));
        let mailbox = person.and_then(|(_, person)| person.email()?.parse::<Mailbox>().ok());
        let names = self.names_of(written).into_iter().chain(mailbox.map(|mailbox| team_key(mailbox.email.as_ref())));
        names.filter(|name| self.is_same_person(name, written)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The `$owner` of a query: the names of whoever is meant, each between two line breaks.
    pub fn owner_filter(&self, written: &str) -> String {
        format!("\n{}\n", self.owner_names(&self.person_named(written)).join("\n"))
    }

    pub fn person_in_slack(&self, member_id: &str) -> Option<String> {
        let (name, _) = self.people.iter().find(|(_, person)| person.slack().is_some_and(|own| own == member_id))?;
        Some(self.person_named(name))
    }

    pub(super) fn validate_people(&self) -> Result<()> {
        let mut owners: BTreeMap<String, &String> = self.people.keys().map(|name| (team_key(name), name)).collect();
        for (name, person) in &self.people {
            if let Some(mailbox) = person.email() {
                ensure!(mailbox.parse::<Mailbox>().is_ok(), "people.{name}: {mailbox:?} is not an e-mail address");
            }
            for alias in person.aliases().iter().chain(person.slack()) {
                if let Some(other) = owners.insert(team_key(alias), name).filter(|other| *other != name) {
                    bail!("{alias:?} names both people.{other} and people.{name}; keep it for one of them");
                }
            }
        }
        Ok(())
    }
}
