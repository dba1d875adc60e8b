//! Tag and label keys, which each format spells differently.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;
use crate::values::digest::Digest;

/// A key as AWS writes it in Parquet, the one form that every spelling can be brought to: `CostCenter`,
/// `cost-center` and `cost_center` all give `cost_center`. Kubernetes label names end up the same way.
pub fn match_key(key: &str) -> String {
    let mut spelled = String::new();
    for letter in key.chars() {
        if (letter.is_uppercase() || !letter.is_alphanumeric()) && !spelled.is_empty() && !spelled.ends_with('_') {
            spelled.push('_');
        }
        if letter.is_alphanumeric() {
            spelled.extend(letter.to_lowercase());
        }
    }
    spelled.trim_end_matches('_').to_owned()
}

/// The match keys that a configured key stands for, best first. Letter case changes the match key, so each case is listed.
pub fn spellings(key: &str) -> Vec<String> {
    let key = without_prefix(key.trim());
    let mut found = Vec::new();
    for cased in [key.to_owned(), key.to_lowercase(), key.to_uppercase(), match_key(key).to_uppercase()] {
        let spelling = match_key(&cased);
        if !found.contains(&spelling) {
            found.push(spelling);
        }
    }
    found
}

/// The key as its author wrote it, from `resourceTags/user:Team`, `resource_tags_user_team` or `user:Team`.
pub fn without_prefix(key: &str) -> &str {
    ["resourceTags/", "resource_tags_user_", "resource_tags_", "user:"]
        .iter()
        .fold(key, |key, prefix| strip_prefix_any_case(key, prefix).unwrap_or(key))
}

pub fn strip_prefix_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

/// The tags of a resource or the labels of a pod. Rows carry its id, so that each distinct set is resolved once.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TagSet(Vec<(String, String)>);

impl TagSet {
    pub fn new(mut pairs: Vec<(String, String)>) -> Self {
        pairs.retain(|(_, value)| !value.trim().is_empty());
        pairs.sort();
        pairs.dedup();
        Self(pairs)
    }

    pub fn id(&self) -> Option<i64> {
        (!self.0.is_empty()).then(|| Digest::of(self.0.iter().flat_map(|(key, value)| [key, value])).id())
    }

    pub fn pairs(&self) -> &[(String, String)] {
        &self.0
    }
}

/// A Slurm job's wckey, and the pairs in its comment, such as `project=atlas`. Slurm marks a default wckey with `*`.
pub fn slurm_labels(wckey: &str, comment: &str) -> BTreeMap<String, String> {
    static PAIR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"([A-Za-z][\w.-]*)"?\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|([^\s,;|}]+))"#));
    let pairs = PAIR.captures_iter(comment).map(|found| found.extract().1).map(|[key, value]| (key, value));
    let labels = pairs.chain([("wckey", wckey.trim_start_matches('*'))]).filter(|(_, value)| !value.is_empty());
    labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_key_matches_every_format() {
        let wanted = spellings("CostCenter");
        for stored in [
            "resourceTags/user:CostCenter",
            "resource_tags_user_cost_center",
            "user:COSTCENTER",
            "resourceTags/cost-center",
        ] {
            assert!(wanted.contains(&match_key(without_prefix(stored))), "{stored}");
        }
        assert_eq!(match_key("Tag21Nov"), "tag21_nov");
        assert_eq!(match_key("training.kubeflow.org/job-name"), "training_kubeflow_org_job_name");
    }

    #[test]
    fn other_keys_do_not_match() {
        for stored in ["accountTag/Team", "costCategory/Team", "te_am", "TeamLead"] {
            assert!(!spellings("Team").contains(&match_key(without_prefix(stored))), "{stored}");
        }
    }
}
