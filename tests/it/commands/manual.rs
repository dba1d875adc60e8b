//! The manual, held against the program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs
        .filter(|path| path.extension().unwrap() == "md")
        .chain(["README.md", "CHANGELOG.md", "deploy/README.md"].map(|name| root.join(name)));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_command_is_listed_and_every_flag_in_an_example_exists() {
    let project = Project::new("");
    let listed = include_str!("../../../docs/commands.md");
    let help = project.cli("--help").stdout;
    let commands: Vec<&str> =
        Regex::new(r"(?m)^  ([a-z]+) ").unwrap().captures_iter(&help).map(|found| found.extract::<1>().1[0]).collect();
    assert!(commands.len() > 20);
    for command in commands.iter().filter(|command| **command != "help") {
        assert!(listed.contains(&format!("`{command}")), "docs/commands.md lacks {command}");
    }

    let (example, flag) = (
        Regex::new(r"(?m)^gpuledger (plan commit [a-z-]+ |(?:[a-z]+ ){1,2})([^#\n]*)").unwrap(),
        Regex::new(r" (--[a-z-]+)").unwrap(),
    );
    for (path, text) in pages() {
        for found in example
            .captures_iter(&text.replace("\\\n", ""))
            .filter(|found| commands.contains(&found[1].split(' ').next().unwrap()))
        {
            let help = project.cli(&format!("{} --help", &found[1])).exits(0).stdout;
            for used in flag.captures_iter(&found[0]) {
                assert!(help.contains(&used[1]), "{}: {}has no {}", path.display(), &found[1], &used[1]);
            }
        }
    }
}

#[test]
fn every_key_in_an_example_of_settings_is_known() {
    let (block, mut project, mut tried) = (Regex::new(r"(?s)```toml\n(.*?)```").unwrap(), Project::new(""), 0);
    let variable = Regex::new(r"\$\{\w+\}").unwrap();
    for (path, text) in pages() {
        // A rule's file and a file of offers are not settings.
        let is_settings = |toml: &&str| !["[[offers]]", "[[tests]]", "sql = "].iter().any(|other| toml.contains(other));
        for toml in block.captures_iter(&text).map(|found| found.extract::<1>().1[0]).filter(is_settings) {
            // An example may lean on another, so only its keys and their kinds are held against it.
            let said = project.settings(&variable.replace_all(toml, "1")).cli("token list").stderr;
            assert!(
                ["unknown ", "TOML", "invalid type", "missing field"].iter().all(|fault| !said.contains(fault)),
                "{}: {said}",
                path.display()
            );
            tried += 1;
        }
    }
    assert!(tried > 25, "{tried}");
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([a-z-]+))?\)").unwrap();
    for (path, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { path.clone() } else { path.parent().unwrap().join(&found[1]) };
            assert!(target.exists(), "{}: {}", path.display(), &found[0]);
            if let Some(anchor) = found.get(2) {
                let headings =
                    std::fs::read_to_string(&target).unwrap().to_lowercase().replace(['\'', ','], "").replace(' ', "-");
                assert!(headings.contains(&format!("#-{}\n", anchor.as_str())), "{}: {}", path.display(), &found[0]);
            }
        }
    }
}

/// The keys of a schema's tables, however deep.
fn keys_in(schema: &Value, keys: &mut BTreeSet<String>) {
    let properties = schema["properties"].as_object().into_iter().flatten();
    keys.extend(properties.clone().map(|(key, _)| key.clone()));
    let choices = ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let inner = [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| inner.is_object());
    // It has a row of its own.
    properties
        .filter(|(key, _)| *key != "aws")
        .map(|(_, inner)| inner)
        .chain(choices)
        .chain(inner)
        .for_each(|inner| keys_in(inner, keys));
}

#[test]
fn the_settings_page_has_each_key_of_the_schema_in_its_section_and_no_other() {
    let (schema, word) = (Project::new("").cli("schema").exits(0).json(), Regex::new(r"`\[*([a-z_0-9]+)").unwrap());
    let words = |text: &str| word.captures_iter(text).map(|found| found[1].to_owned()).collect::<BTreeSet<_>>();
    let rows = include_str!("../../../docs/settings.md").lines().filter(|line| line.starts_with("| `"));
    let mut sections = BTreeSet::new();
    for cells in rows.map(|row| row.split('|').collect::<Vec<_>>()) {
        let mut keys = BTreeSet::new();
        for section in words(cells[1]) {
            keys_in(&schema["properties"][&section], &mut keys);
            sections.insert(section);
        }
        assert_eq!(words(cells[2]), keys, "{}", cells[1]);
    }
    assert_eq!(sections, schema["properties"].as_object().unwrap().keys().cloned().collect());
}

#[test]
fn the_tables_page_lists_the_published_tables() {
    let tables = Project::new("").cli("tables --format json").exits(0).json();
    let published: BTreeSet<&str> =
        tables.as_array().unwrap().iter().map(|table| table["name"].as_str().unwrap()).collect();
    let rows = include_str!("../../../docs/tables.md").lines().filter(|line| line.starts_with("| `"));
    assert_eq!(
        rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2)).collect::<BTreeSet<_>>(),
        published
    );
}
