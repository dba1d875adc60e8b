//! Which tables each model reads. Finding that out parses all the SQL, which a run with nothing to compute does not otherwise need.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::project::Models;

#[derive(Serialize, Deserialize)]
pub struct Graph {
    /// That of the models which it was taken from.
    fingerprint: String,
    reads: BTreeMap<String, Vec<String>>,
}

impl Models {
    pub fn graph(&self) -> Result<Graph> {
        let reads = self.iter().map(|model| Ok((model.name.clone(), model.reads()?.to_vec())));
        Ok(Graph { fingerprint: self.fingerprint().to_owned(), reads: reads.collect::<Result<_>>()? })
    }

    /// Takes what each model reads from the graph, unless that is of other SQL. Returns whether it did.
    pub fn adopt(&self, graph: Graph) -> bool {
        if graph.fingerprint != self.fingerprint() {
            return false;
        }
        for (model, reads) in graph.reads.into_iter().filter_map(|(name, reads)| Some((self.get(&name)?, reads))) {
            model.known_reads.get_or_init(|| reads);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_own(sql: &str) -> Models {
        let folder = tempfile::tempdir().unwrap();
        fs_err::write(folder.path().join("own.sql"), sql).unwrap();
        Models::load(Some(folder.path())).unwrap()
    }

    #[test]
    fn a_graph_saves_parsing_the_same_sql_and_says_nothing_about_other_sql() {
        let graph = || with_own("select * from ledger").graph().unwrap();
        for (sql, read, is_same) in [("select * from ledger", "ledger", true), ("select * from runs", "runs", false)] {
            let models = with_own(sql);
            assert_eq!(models.adopt(graph()), is_same);
            let own = models.named("own").unwrap();
            assert_eq!(own.reads().unwrap(), [read]);
            assert_eq!(own.parsed.get().is_none(), is_same);
        }
    }
}
