//! The answers that this process keeps, so that a server does not work out the same figures again for each page.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::engine::Collected;
use crate::system::resources;

/// Each answer's place in the map and its column names, roughly.
const BYTES_FOR_AN_ENTRY: usize = 4096;

/// By a digest of the query and of every row that it could read. An answer is therefore never out of date, only unused.
#[derive(Default)]
struct Kept {
    answers: HashMap<String, Collected>,
    bytes: usize,
}

impl Kept {
    /// When the answers would take more than `most_bytes`, it starts again with this one.
    fn add(&mut self, digest: String, answer: &Collected, most_bytes: usize) {
        let bytes = answer.bytes() + BYTES_FOR_AN_ENTRY;
        if bytes > most_bytes {
            return;
        }
        if self.bytes + bytes > most_bytes {
            *self = Self::default();
        }
        if self.answers.insert(digest, answer.clone()).is_none() {
            self.bytes += bytes;
        }
    }
}

fn kept() -> MutexGuard<'static, Kept> {
    static KEPT: LazyLock<Mutex<Kept>> = LazyLock::new(Mutex::default);
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn find(digest: &str) -> Option<Collected> {
    kept().answers.get(digest).cloned()
}

pub(super) fn add(digest: String, answer: &Collected) {
    kept().add(digest, answer, resources::bytes_for_kept_answers());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::QueryResult;
    use crate::engine::session::Session;
    use crate::models::Sql;

    fn numbers(count: usize) -> Collected {
        let sql = Sql::parse(&format!("select value from range({count})")).unwrap();
        let query = Session::new(None).unwrap().plan(sql.statement, Vec::new()).unwrap();
        QueryResult::of(query).unwrap().collect_at_most(count).unwrap().compacted().unwrap()
    }

    #[test]
    fn answers_stay_within_their_memory() {
        // A thousand numbers take 8,000 bytes, so with their entries two such answers fit, and three do not.
        let (mut kept, most_bytes) = (Kept::default(), 30_000);
        for digest in ["a", "b"] {
            kept.add(digest.to_owned(), &numbers(1000), most_bytes);
        }
        kept.add("too large".to_owned(), &numbers(10_000), most_bytes);
        assert_eq!(kept.answers.len(), 2);
        kept.add("c".to_owned(), &numbers(1000), most_bytes);
        assert_eq!(kept.answers.keys().collect::<Vec<_>>(), ["c"]);
    }
}
