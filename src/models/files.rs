//! Reading the project's files: those compiled in, and those in a user's `queries_dir`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use include_dir::{Dir, include_dir};

use super::declaration::{Declaration, Scope};
use super::model::{File, Layer, Model};
use crate::text::{self, toml_fault};

static QUERIES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/queries");

const FOLDERS: [(&str, Layer); 4] = [
    ("staging", Layer::Staging),
    ("intermediate", Layer::Intermediate),
    ("marts", Layer::Marts),
    ("checks", Layer::Checks),
];

/// They hold for the built-in SQL, and could give wrong rows with any other.
const KEYS_FOR_SPEED: [&str; 2] = ["empty_without", "slices"];
/// What a published table holds is a stable interface, and the other keys are for sources.
const FIXED_KEYS: [&str; 6] =
    ["published_columns", "days_around", "day_column", "needs_stored_bills", "copy_of", "repeat"];

const TEST_KEYS: [&str; 3] = ["name", "given", "expect"];

/// A query that a command or a page asks, such as `explain/lines`.
pub fn built_in(name: &str) -> Result<&'static str> {
    let file = QUERIES.get_file(format!("app/{name}.sql"));
    file.and_then(|file| file.contents_utf8()).with_context(|| format!("queries/app/{name}.sql is missing"))
}

pub(super) fn built_in_models() -> Result<Vec<Model>> {
    let file = |folder: &Dir<'static>, path: &Path| {
        let text = folder.files().find(|file| file.path().as_os_str() == path.as_os_str())?.contents_utf8()?;
        Some(File { path: format!("queries/{}", path.display()), text: text.into() })
    };
    let mut models = Vec::new();
    let sources = file(&QUERIES, Path::new("sources.toml")).context("queries/sources.toml is missing")?;
    for (name, keys) in keys_in(&sources, &sources.text)? {
        models.push(model(name, Layer::Source, keys.try_into()?, &sources.path)?);
    }
    for (folder, layer) in FOLDERS {
        let mut folders = Vec::from_iter(QUERIES.get_dir(folder));
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            for path in folder.files().map(include_dir::File::path).filter(|path| has_extension(path, "sql")) {
                let declaration = file(folder, &path.with_extension("toml"));
                let declaration = declaration.with_context(|| format!("{} has no declaration", path.display()))?;
                // The tests come last, and are most of the text. Few commands need them.
                let keys = keys_in(&declaration, declaration.text.split("\n[[tests]]").next().unwrap_or_default())?;
                let model = model(name_of(path), layer, keys, &declaration.path)?;
                models.push(Model { file: file(folder, path), test_files: vec![declaration], ..model });
            }
        }
    }
    Ok(models)
}

/// The files of one name in a user's folder.
#[derive(Default)]
pub(super) struct UserFiles {
    sql: Option<File>,
    declaration: Option<File>,
    layer: Option<Layer>,
}

pub(super) fn user_files(folder: &Path) -> Result<BTreeMap<String, UserFiles>> {
    let mut found = BTreeMap::<String, UserFiles>::new();
    // A mounted ConfigMap holds each file a second time, in a hidden folder.
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let path = entry?.into_path();
        let is_sql = has_extension(&path, "sql");
        if !is_sql && !has_extension(&path, "toml") {
            continue;
        }
        let files = found.entry(name_of(&path)).or_default();
        if is_sql {
            let folders = path.parent().and_then(|parent| parent.strip_prefix(folder).ok());
            let is_in = |name: &str| folders.into_iter().flatten().any(|part| part.eq_ignore_ascii_case(name));
            files.layer = FOLDERS.into_iter().rev().find(|(name, _)| is_in(name)).map(|(_, layer)| layer);
        }
        let file = File { path: path.display().to_string(), text: text::read_file(&path)?.into() };
        if let Some(other) = if is_sql { &mut files.sql } else { &mut files.declaration }.replace(file) {
            bail!("{} and {} are both the model {}; rename one", other.path, path.display(), name_of(&path));
        }
    }
    Ok(found)
}

impl UserFiles {
    /// The model that they add, or what they make of the built-in one of their name.
    pub fn into_model(self, name: String, built_in: Option<&Model>) -> Result<Model> {
        let path = self.declaration.as_ref().or(self.sql.as_ref()).map(|file| file.path.clone()).unwrap_or_default();
        ensure!(!built_in.is_some_and(Model::is_source), "{path} has the name of the source {name}; rename it");
        ensure!(built_in.is_some() || self.sql.is_some(), "{path} declares no model; add {name}.sql, or rename it");
        let mut own = self.declaration.as_ref().map(|file| keys_in(file, &file.text)).transpose()?.unwrap_or_default();
        let tests = own.remove("tests");
        let has_own_tests = tests.is_some();
        let cases = tests.iter().filter_map(toml::Value::as_array).flatten().filter_map(toml::Value::as_table);
        if let Some(key) = cases.flat_map(toml::Table::keys).find(|key| !TEST_KEYS.contains(&key.as_str())) {
            bail!(
                "{path} has {key} in a test, which takes name, given and expect; put other keys above the first [[tests]]"
            );
        }
        if let Some(key) = FIXED_KEYS
            .iter()
            .find(|key| own.contains_key(**key) && own.get(**key) != built_in.and_then(|old| old.keys.get(**key)))
        {
            bail!("{path} sets {key}, which only a built-in declaration can; remove that key");
        }

        let mut keys = built_in.map(|old| old.keys.clone()).unwrap_or_default();
        let mut test_files = built_in.map(|old| old.test_files.clone()).unwrap_or_default();
        if let Some(sql) = &self.sql {
            ensure!(
                built_in.is_none_or(|old| old.declared.scope != Some(Scope::Read)),
                "{} cannot replace {name}, which every command works out for itself when it is read; remove the file",
                sql.path
            );
            keys.retain(|key, _| !KEYS_FOR_SPEED.contains(&key));
            test_files.retain(|_| !has_own_tests);
        }
        keys.extend(own);
        test_files.extend(self.declaration);
        let is_check = self.layer == Some(Layer::Checks);
        ensure!(
            !is_check || built_in.is_none_or(|old| old.layer == Layer::Checks),
            "{path} is a check with the name of the model {name}; rename it"
        );
        let layer = built_in.map(|old| old.layer).or(self.layer).unwrap_or(Layer::Marts);
        Ok(Model {
            is_in_layer_folder: self.layer.is_some(),
            file: self.sql.or_else(|| built_in?.file.clone()),
            test_files,
            is_own: true,
            ..model(name, layer, keys, &path)?
        })
    }
}

fn model(name: String, layer: Layer, keys: toml::Table, path: &str) -> Result<Model> {
    let declared: Declaration =
        keys.clone().try_into().map_err(|error| anyhow!("{path}: {}", error.to_string().trim()))?;
    let (test_files, parsed, known_reads) = Default::default();
    Ok(Model {
        name,
        layer,
        declared,
        test_files,
        file: None,
        is_own: false,
        is_in_layer_folder: true,
        keys,
        parsed,
        known_reads,
    })
}

fn keys_in(file: &File, text: &str) -> Result<toml::Table> {
    text.parse().map_err(|error| anyhow!("{}: {}", file.path, toml_fault(&error, text)))
}

/// In lower case, as SQL reads a name.
fn name_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
