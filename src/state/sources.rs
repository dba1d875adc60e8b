//! How far each source in the settings has come, so that one that falls silent is noticed.

use std::collections::BTreeMap;

use anyhow::Result;

use super::State;
use crate::time::Time;

/// Each source's newest data, by its name. `None` if it has never given any.
pub type Newest = BTreeMap<String, Option<Time>>;

#[derive(Clone, Copy)]
pub enum SourceKind {
    Bill,
    Telemetry,
}

impl SourceKind {
    pub const ALL: [Self; 2] = [Self::Bill, Self::Telemetry];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bill => "bill",
            Self::Telemetry => "telemetry",
        }
    }

    fn mark(self) -> String {
        format!("{} sources", self.name())
    }
}

impl State {
    pub fn sources(&self, kind: SourceKind) -> Result<Newest> {
        Ok(self.mark(&kind.mark())?.unwrap_or_default())
    }

    pub fn set_sources(&self, kind: SourceKind, newest: &Newest) -> Result<()> {
        if self.sources(kind)? == *newest { Ok(()) } else { self.set_mark(&kind.mark(), newest) }
    }
}
