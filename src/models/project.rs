//! All sources and models, by name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::{Context, Result, anyhow, bail};
use datafusion::arrow::datatypes::SchemaRef;

use super::declaration::Scope;
use super::model::{Layer, Model};
use super::{files, macros};
use crate::text::nearest;
use crate::values::digest::Digest;

#[derive(Clone)]
pub struct Models {
    by_name: BTreeMap<String, Arc<Model>>,
    fingerprint: OnceLock<String>,
}

impl Models {
    pub fn built_in() -> Result<&'static Self> {
        static BUILT_IN: LazyLock<Result<Models>> = LazyLock::new(|| {
            let mut models = BTreeMap::new();
            for model in files::built_in_models()?.into_iter().map(Arc::new) {
                if let Some(other) = models.insert(model.name.clone(), model.clone()) {
                    bail!("{} and {} both define {}", other.path(), model.path(), model.name);
                }
            }
            Ok(Models { by_name: models, fingerprint: OnceLock::new() })
        });
        BUILT_IN.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// The built-in ones, with those that a user's folder adds or replaces.
    pub fn load(folder: Option<&Path>) -> Result<Self> {
        let mut models = Self { by_name: Self::built_in()?.by_name.clone(), fingerprint: OnceLock::new() };
        for (name, files) in folder.map(files::user_files).transpose()?.unwrap_or_default() {
            let model = files.into_model(name.clone(), models.get(&name))?;
            models.by_name.insert(name, Arc::new(model));
        }
        // Within a month, a check would see the last run's rows of a model over all months.
        let is_over_all =
            |name: &String| models.get(name).is_some_and(|read| read.is_output() && read.scope() == Scope::All);
        let unscoped = models.iter().filter(|model| model.layer == Layer::Checks && model.declared.scope.is_none());
        let over_all = unscoped.filter(|check| check.reads().is_ok_and(|reads| reads.iter().any(is_over_all)));
        for name in over_all.map(|check| check.name.clone()).collect::<Vec<_>>() {
            if let Some(check) = models.by_name.get_mut(&name).and_then(Arc::get_mut) {
                check.declared.scope = Some(Scope::All);
            }
        }
        Ok(models)
    }

    /// For the end of a message. A fault in a user's SQL often shows only in a built-in model that reads it.
    pub fn own_files_hint(&self) -> String {
        let own: Vec<&str> = self.iter().filter(|model| model.is_own).map(|model| model.name.as_str()).collect();
        if own.is_empty() {
            String::new()
        } else {
            format!("\n  The cause may be in queries_dir, which has {}.", own.join(", "))
        }
    }

    /// A warning for each of the user's models that the nightly job has no use for, as when its name is mistyped.
    pub fn unused(&self) -> Vec<String> {
        let is_read = |name: &String| self.iter().any(|model| model.reads().is_ok_and(|reads| reads.contains(name)));
        let is_new =
            |model: &&Model| model.is_own && Self::built_in().is_ok_and(|built_in| built_in.get(&model.name).is_none());
        let unused = self
            .iter()
            .filter(is_new)
            .filter(|model| model.layer != Layer::Checks && !model.is_output() && !is_read(&model.name));
        let warning = |model: &Model| {
            let meant =
                nearest(&model.name, self.iter().filter(|other| !other.is_own).map(|other| other.name.as_str()));
            let hint = meant
                .map_or("a check belongs in checks/".to_owned(), |meant| format!("did you mean to replace {meant}?"));
            format!("{} changes no figure, since it replaces no model and none reads it; {hint}", model.path())
        };
        unused.map(warning).collect()
    }

    pub fn get(&self, name: &str) -> Option<&Model> {
        self.by_name.get(name).map(Arc::as_ref)
    }

    pub fn named(&self, name: &str) -> Result<&Model> {
        self.get(name).with_context(|| {
            let meant = nearest(name, self.by_name.keys().map(String::as_str));
            let hint = meant.map_or("`gpuledger models` lists them".into(), |meant| format!("did you mean {meant}?"));
            format!("there is no model or source {name}; {hint}")
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Model> {
        self.by_name.values().map(Arc::as_ref)
    }

    pub fn published(&self) -> impl Iterator<Item = &Model> {
        self.iter().filter(|model| model.is_published())
    }

    /// The declared columns of a source or a stored model.
    pub fn schema(&self, name: &str) -> Result<SchemaRef> {
        let model = self.named(name)?;
        let model = model.declared.copy_of.as_deref().map_or(Ok(model), |original| self.named(original))?;
        model.schema()?.with_context(|| format!("{name} is stored, but declares no columns; add them to {name}.toml"))
    }

    /// Changes with any SQL or declaration, but not with a test.
    pub fn fingerprint(&self) -> &str {
        self.fingerprint.get_or_init(|| {
            let mut digest = Digest::of(macros::FILES);
            for model in self.iter() {
                digest.add(&model.name);
                digest.add(model.file.as_ref().map_or("", |file| &file.text));
                digest.add(model.keys.to_string());
            }
            digest.fingerprint()
        })
    }
}
