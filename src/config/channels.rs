//! Where alerts are sent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lettre::message::Mailbox;
use serde::Deserialize;

use super::values::one_or_many;
use crate::secret::Secret;
use crate::text::nearest;

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum Channel {
    Slack { url: Secret },
    Email(EmailChannel),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmailChannel {
    pub smtp: Secret,
    pub from: String,
    #[serde(deserialize_with = "one_or_many")]
    pub to: Vec<String>,
    /// An alternative to credentials in the URL, where they would need escaping.
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub ca_file: Option<PathBuf>,
}

impl Channel {
    /// Removes the channel's secrets from another party's message.
    pub fn scrub(&self, message: &str) -> String {
        let secrets = match self {
            Self::Slack { url } => [Some(url), None],
            Self::Email(email) => [Some(&email.smtp), email.password.as_ref()],
        };
        secrets.into_iter().flatten().fold(message.to_owned(), |message, secret| secret.scrub(&message))
    }

    pub(super) fn resolve(&mut self, folder: &Path) {
        if let Self::Email(email) = self {
            email.ca_file = email.ca_file.take().map(|file| folder.join(file));
        }
    }

    fn validate(&self) -> Result<()> {
        let has_scheme = |url: &Secret, schemes: [&str; 2]| {
            url::Url::parse(url.expose()).is_ok_and(|url| schemes.contains(&url.scheme()) && url.has_host())
        };
        match self {
            Self::Slack { url } => {
                ensure!(
                    has_scheme(url, ["https", "http"]),
                    "url is not a web address; give the incoming webhook's URL"
                );
            }
            Self::Email(email) => {
                ensure!(
                    has_scheme(&email.smtp, ["smtp", "smtps"]),
                    "smtp is not a mail server's URL; write it like smtps://host or smtp://host:587?tls=required"
                );
                ensure!(!email.to.is_empty(), "to is empty; list at least one address");
                ensure!(email.username.is_some() == email.password.is_some(), "username and password go together");
                for address in email.to.iter().chain([&email.from]) {
                    ensure!(address.parse::<Mailbox>().is_ok(), "{address:?} is not an e-mail address");
                }
            }
        }
        Ok(())
    }
}

pub(super) fn validate<'a>(
    channels: &BTreeMap<String, Channel>,
    routes: impl Iterator<Item = &'a String>,
) -> Result<()> {
    for (name, channel) in channels {
        channel.validate().with_context(|| format!("channels.{name}"))?;
    }
    for route in routes.filter(|route| !channels.contains_key(*route)) {
        match nearest(route, channels.keys().map(String::as_str)) {
            Some(meant) => bail!("notify names the channel `{route}`, which is not defined; did you mean `{meant}`?"),
            None => bail!("notify names the channel `{route}`, which is not defined; add [channels.{route}]"),
        }
    }
    Ok(())
}
