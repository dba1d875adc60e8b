//! Runs queries on a stock Ballista cluster, which can read only Parquet files that all its processes reach.

mod cuts;
mod empty;
mod exchange;
mod optional;
mod series;
mod workspace;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{DataFrame, SessionConfig};

use super::filters::guarded_rules;
use super::session::{Session, with_engine_faults_avoided};
use super::timeout::QueryTimeout;
use super::{QueryResult, Table};
use crate::config::{Config, Invalid};
use crate::lake::{Lake, Lock, Rows};
use crate::row;
use exchange::{Exchange, url_of};
pub(super) use workspace::Workspace;

/// For copying one row.
const FIRST_ANSWER: Duration = Duration::from_mins(2);

pub struct Cluster {
    address: String,
    partitions: usize,
    timeout: Duration,
    exchange: Exchange,
    /// Kept, so that a cluster which is down is waited for once, and not for each month.
    fault: OnceLock<String>,
}

pub struct SharedFile<'a> {
    rows: DataFrame,
    _copy: Workspace<'a>,
}

impl SharedFile<'_> {
    pub fn query(&self, query: impl FnOnce(DataFrame) -> datafusion::error::Result<DataFrame>) -> Result<QueryResult> {
        QueryResult::of(query(self.rows.clone())?)
    }
}

impl Cluster {
    /// `None` if the settings name none.
    pub fn open(config: &Config, lake: &Lake, writing: &Lock) -> Result<Option<Self>> {
        let Some(address) = config.engine.ballista.clone() else { return Ok(None) };
        ensure!(
            cfg!(feature = "cluster"),
            Invalid(
                "engine.ballista is set, but this program was built without Ballista; install it with `--features cluster`"
                    .into()
            )
        );
        let exchange = Exchange::open(config, lake, writing)?;
        let (partitions, timeout) = (config.engine.partitions(), config.engine.timeout());
        Ok(Some(Self { address, partitions, timeout, exchange, fault: OnceLock::new() }))
    }

    /// A Parquet file in S3 is read where it is. One on disk is copied, since the cluster may have another at that path.
    pub fn file(&self, location: &str, schema: SchemaRef) -> Result<SharedFile<'_>> {
        let (workspace, session) = (self.workspace()?, self.session()?);
        let url =
            if location.starts_with("s3://") { url_of(location)? } else { workspace.copy(Path::new(location))? };
        session.set("file", Table::Shared(schema, vec![url]))?;
        Ok(SharedFile { rows: session.get("file")?, _copy: workspace })
    }

    pub(super) fn workspace(&self) -> Result<Workspace<'_>> {
        self.ensure_it_works().map(|()| Workspace::new(&self.exchange))
    }

    pub(super) fn session(&self) -> Result<Session> {
        self.session_within(self.timeout)
    }

    fn session_within(&self, timeout: Duration) -> Result<Session> {
        let config = with_engine_faults_avoided(SessionConfig::new().with_target_partitions(self.partitions));
        let config = config.with_extension(Arc::new(QueryTimeout(Some(timeout))));
        let state = SessionStateBuilder::new().with_config(config).with_default_features().build();
        let state = SessionStateBuilder::new_from_existing(optional::through_ballista(state, &self.address)?);
        let state = state.with_analyzer_rule(Arc::new(series::SpellOutSeries)).with_optimizer_rules(guarded_rules());
        Ok(Session::of(state.with_optimizer_rule(Arc::new(empty::SpellOutEmptyRelations)).build()))
    }

    /// Asked only when there is work, so that a run with nothing to compute needs no cluster.
    fn ensure_it_works(&self) -> Result<()> {
        if let Some(fault) = self.fault.get() {
            bail!("{fault}");
        }
        self.copy_a_row().inspect_err(|error| _ = self.fault.set(format!("{error:#}")))
    }

    /// A scheduler that cannot see a file takes it for an empty one, and would answer with zeros.
    fn copy_a_row(&self) -> Result<()> {
        let copy = || {
            let (session, workspace) =
                (self.session_within(FIRST_ANSWER.min(self.timeout))?, Workspace::new(&self.exchange));
            let mut rows = Rows::of("number int")?;
            rows.push(row![1_i64])?;
            session.set("sent", workspace.share(rows.finish()?.into())?)?;
            let returned = workspace.materialize(&[session.get("sent")?])?;
            ensure!(!returned.is_empty(), "its scheduler does not see the files there");
            Ok(())
        };
        copy().with_context(|| {
            format!(
                "the cluster at {} cannot work in {}; check that it is running, and that its scheduler and every \
                 executor can read and write there",
                self.address, self.exchange
            )
        })
    }
}
