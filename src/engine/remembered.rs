//! The last answers to the few queries that most pages share, so that a server computes each once for the same inputs.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::Collected;

/// By the query's name, a digest of all that it read, and its answer. Only the last one is kept, which bounds the memory.
type Answers = HashMap<String, (String, Collected)>;

fn answers() -> MutexGuard<'static, Answers> {
    static ANSWERS: LazyLock<Mutex<Answers>> = LazyLock::new(Mutex::default);
    ANSWERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The last answer of this name if it came from the same `inputs`, and else that of `compute`. Inputs that are not known never match.
pub(super) fn answer(
    name: &str,
    inputs: Option<String>,
    compute: impl FnOnce() -> Result<Collected>,
) -> Result<Collected> {
    let Some(inputs) = inputs else { return compute() };
    if let Some((_, rows)) = answers().get(name).filter(|(earlier, _)| *earlier == inputs) {
        return Ok(rows.clone());
    }
    let rows = compute()?;
    answers().insert(name.to_owned(), (inputs, rows.clone()));
    Ok(rows)
}
